"""What a server is told at its start, and the limits that it keeps."""

import ipaddress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from newleaf.errors import NewleafError
from newleaf.parallel import cores
from newleaf.server import duckling_names

MAX_TEXT_BODY, MAX_IMAGE_BODY = 4_000_000, 32_000_000  # bytes, by the model's kind
MAX_IMAGE_BYTES = 20_000_000
MAX_TEXTS, MAX_IMAGES = 1000, 64  # in a batch
MAX_EXPLAINED = 20  # inputs in a batch that asks for explanations
MAX_KEYS = 1000  # of a ticket
MAX_WAITING = 256  # requests in one queue
# Seconds after the signal to stop: until requests are cut off, and until the process ends whatever it is doing.
FINISH_SECONDS, EXIT_SECONDS = 15, 19


@dataclass(frozen=True)
class DucklingOptions:
    url: str
    locale: str | None = None
    timezone: str | None = None
    dimensions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.url.startswith(("http://", "https://")):
            raise NewleafError("Duckling's URL must start with http:// or https://.")
        object.__setattr__(self, "locale", self.locale and duckling_names.locale(self.locale))
        object.__setattr__(self, "timezone", self.timezone and duckling_names.timezone(self.timezone))
        object.__setattr__(self, "dimensions", tuple(map(duckling_names.dimension, self.dimensions)))


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 5005
    token: str | None = field(default=None, repr=False)
    review_token: str | None = field(default=None, repr=False)
    record: bool = False
    record_to: Path | None = None
    duckling: DucklingOptions | None = None
    workers: int = 1  # processes that run the model; if there is one, it is the server's own

    def __post_init__(self) -> None:
        if not (self.has_tokens or is_loopback(self.host)):
            raise NewleafError(
                f"Other machines can reach {self.host or 'every address'}, so it needs a token. "
                "Set NEWLEAF_TOKEN for predicting, and NEWLEAF_REVIEW_TOKEN for the review page."
            )
        if self.token and self.token == self.review_token:
            raise NewleafError("The two tokens are the same, so whoever may predict could release. Change one.")
        if not all(token.isascii() and token.isprintable() and token == token.strip() for token in self._tokens):
            raise NewleafError("A token must be printable ASCII with no space around it, to fit in an HTTP header.")
        if self.record and self.record_to:
            raise NewleafError("--record fills the project's inbox, and --record-to writes files. Choose one.")

    @property
    def has_tokens(self) -> bool:
        return bool(self._tokens)

    @property
    def allows_review(self) -> bool:
        """Whether reviewing is on. It is off if the only token is the one for predicting."""
        return bool(self.review_token) or not self.token

    @property
    def _tokens(self) -> list[str]:
        return [token for token in (self.token, self.review_token) if token]


def default_workers() -> int:
    """One process for every two cores, which it keeps busy, up to the eight or so that the server can feed."""
    return max(1, min(8, cores() // 2))


@lru_cache(64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
