"""Close connections whose client keeps the server waiting, and keep their number within the limit of open files.

uvicorn times only the silence after a reply, and has no setting for the rest.
"""

import asyncio
import socket
import sys
from functools import partial
from typing import Any

import uvicorn

from newleaf.server.background import ThrottledWarning
from newleaf.server.parsing import BoundedHttp

HEADER_SECONDS, BODY_SECONDS = 20, 30
IDLE_SECONDS = 75  # longer than a load balancer's usual 60, or it would reuse a connection as it closes
_MOST_CONNECTIONS = 5000
_SPARE_FILES = 256  # for the database, Duckling, jobs, and connections that are accepted and not yet counted
_ACCEPTED_AT_ONCE, _BACKLOG = 16, 2048


class Server(uvicorn.Server):
    def __init__(self, app: Any, **settings: Any) -> None:
        protocol: Any = partial(_Connection, _Deadlines())
        super().__init__(
            uvicorn.Config(app, http=protocol, backlog=_ACCEPTED_AT_ONCE, timeout_keep_alive=IDLE_SECONDS, **settings)
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Start, and then lengthen the listening queue.

        asyncio uses `backlog` both for that queue and for how many connections it accepts at once, which must be few.
        """
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(_BACKLOG)


def most_connections() -> int:
    """How many connections may be open at once, given the process's limit of open files."""
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if files == resource.RLIM_INFINITY:
        return _MOST_CONNECTIONS
    return min(_MOST_CONNECTIONS, max(files // 2, files - _SPARE_FILES))


class _Deadlines:
    """A timer for each connection on which the server waits for the client, the longest waiting first."""

    def __init__(self) -> None:
        self.timers: dict[_Connection, asyncio.TimerHandle] = {}
        self.most = most_connections()
        self.warn = ThrottledWarning("Closing the connections that have kept the server waiting longest")

    def start(self, connection: "_Connection", seconds: float) -> None:
        self.stop(connection)
        self.timers[connection] = connection.loop.call_later(seconds, self.close, connection)

    def stop(self, connection: "_Connection") -> None:
        if timer := self.timers.pop(connection, None):
            timer.cancel()

    def close(self, connection: "_Connection") -> None:
        self.stop(connection)
        connection.connections.discard(connection)
        connection.transport.abort()  # close() would wait for the client to read

    def make_room(self, connections: int) -> None:
        """If there are too many connections, close the one that has kept the server waiting longest."""
        if connections > self.most:
            self.warn(f"it keeps at most {self.most:,} open.")
            self.close(next(iter(self.timers)))


class _Connection(BoundedHttp):
    def __init__(self, deadlines: _Deadlines, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._deadlines, self._awaited = deadlines, ""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect("header", HEADER_SECONDS)
        self._deadlines.make_room(len(self.connections))

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        self._update_deadline()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._update_deadline()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._update_deadline()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._update_deadline()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadlines.stop(self)
        super().connection_lost(exc)

    def _update_deadline(self) -> None:
        """Set a deadline for whatever the client must do next, or clear it while the server is answering."""
        if self.flow.write_paused:
            self._expect("reading", BODY_SECONDS)
        elif self.receiving == "body" and not self.pipeline:
            self._expect("body", BODY_SECONDS + 1)  # the guard answers 408 first
        elif self.cycle and not self.cycle.response_complete:
            self._awaited = ""
            self._deadlines.stop(self)
        elif self.receiving == "header":
            self._expect("header", HEADER_SECONDS)
        else:
            self._expect("request", IDLE_SECONDS)

    def _expect(self, what: str, seconds: float) -> None:
        """Give the client so many seconds for `what`. More bytes of the same thing do not restart the timer."""
        if what != self._awaited and self in self.connections:
            self._awaited = what
            self._deadlines.start(self, seconds)
