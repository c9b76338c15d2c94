"""One command for the server: its order comes on standard input, and its progress and result leave as JSON lines."""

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

    server = sys.stdout

    def tell(**news: Any) -> None:
        print(json.dumps(news), file=server, flush=True)

    folder, command, arguments, options = json.load(sys.stdin)
    try:
        with redirect_stdout(sys.stderr), progress.watch(lambda step, done, of: tell(step=step, done=done, total=of)):
            result = getattr(Project(folder), command)(*arguments, **options)
        tell(result=_brief(command, result))
    except (NewleafError, OSError) as error:
        tell(error=str(error))


def _brief(command: str, result: Any) -> dict[str, Any]:
    """No input's text goes back, since the server would still show it after an erase."""
    if command == "discover":
        return {"candidates": len(result.candidates)}
    if command == "check":
        from newleaf.project.queries.inputs import doubt_id

        doubts = [doubt for doubt in result.ranking if doubt.is_likely_wrong]
        return {doubt_id(d.input, d.label): {"label": d.predicted, "confidence": d.confidence} for d in doubts}
    return {"release": result.gate and result.release, "notes": result.notes}


if __name__ == "__main__":
    main()
