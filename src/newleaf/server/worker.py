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
            result = getattr(Project(folder), command)(*arguments, **options).to_dict()
        # No input's text goes back, since the server would still show it after an erase.
        if command == "discover":
            tell(result={"candidates": len(result["candidates"])})
        else:
            tell(result={"release": result["gate"] and result["release"], "notes": result["notes"]})
    except (NewleafError, OSError) as error:
        tell(error=str(error))


if __name__ == "__main__":
    main()
