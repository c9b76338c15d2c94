"""Run a user's regex under a limit of processor time, which a busy machine does not use up."""

import logging
import time
from functools import cache

import regex

_SECONDS, _SECONDS_PER_CHARACTER = 0.25, 1e-5
_BRIEF = 0.005  # seconds for which a match may keep Python's lock


def spans_in_time(pattern: regex.Pattern, text: str, name: str) -> list[tuple[int, int]] | None:
    """The spans that the pattern matches, or None if it is too slow on this text. A warning then calls it by `name`."""
    limit, timeout = _SECONDS + _SECONDS_PER_CHARACTER * len(text), _BRIEF
    while True:  # the library's timeout is wall time, so a try that was starved is repeated with more
        started = time.thread_time()
        try:
            return [match.span() for match in pattern.finditer(text, timeout=timeout, concurrent=timeout > _BRIEF)]
        except TimeoutError:
            if time.thread_time() - started >= limit:
                _warn_once(name)
                return None
        timeout = max(1.25 * limit, 2 * timeout)


@cache
def _warn_once(name: str) -> None:
    logging.getLogger("newleaf").warning("The regex %r took too long on a text, and was stopped. Simplify it.", name)
