"""Runs one command of Project for the server's jobs.

The call comes as JSON on standard input. Each line of standard output is a JSON object with fields of `Job`.
"""

import json
import os
import sys
from contextlib import redirect_stdout
from typing import Any

from newleaf import progress
from newleaf.errors import NewleafError


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(5)  # predictions come first
    from newleaf.project import Project

    to_server = sys.stdout

    def report(**fields: Any) -> None:
        print(json.dumps(fields), file=to_server, flush=True)

    def report_progress(step: str, done: int, total: int) -> None:
        report(step=step, done=done, total=total)

    folder, command, arguments, options = json.load(sys.stdin)
    try:
        with redirect_stdout(sys.stderr), progress.watch(report_progress):
            result = getattr(Project(folder), command)(*arguments, **options)
        report(result=_summary(command, result))
    except (NewleafError, OSError) as error:
        report(error=str(error))


def _summary(command: str, result: Any) -> dict[str, Any]:
    """What the review page needs of a result. It has no input's text, which the server would keep after an erase."""
    if command == "discover":
        return {"candidates": len(result.candidates)}
    if command == "check":
        from newleaf.project.queries.inputs import doubt_id

        doubts = [doubt for doubt in result.ranking if doubt.is_likely_wrong]
        return {doubt_id(d.input, d.label): {"label": d.predicted, "confidence": d.confidence} for d in doubts}
    return {"release": result.gate and result.release, "notes": result.notes}


if __name__ == "__main__":
    main()
