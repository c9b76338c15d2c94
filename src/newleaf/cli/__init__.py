"""The command line: parse, call, render."""

import gc
import io
import os
import sys
from contextlib import nullcontext

from newleaf.memory import seldom_collecting
from newleaf.parallel import THREADS, cores


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a letter should not stop a command
        sys.stdout.reconfigure(errors="backslashreplace")
    if THREADS in os.environ:
        cores()  # applies it before any library starts its threads, or says what is wrong with it
    # Most commands keep what they allocate and soon end, so collecting garbage would only cost them time.
    runs_long = sys.argv[1:2] in (["serve"], ["batch"])
    with nullcontext() if runs_long else seldom_collecting():
        from newleaf.cli.commands import app

        try:
            app(prog_name="newleaf")
        finally:
            gc.freeze()  # or Python would search all objects once more as it ends
