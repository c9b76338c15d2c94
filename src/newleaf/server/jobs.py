"""Long commands run one at a time, each in a process of its own, which gives its memory back when it ends."""

import asyncio
import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from newleaf.errors import BusyError, NewleafError
from newleaf.server.background import log
from newleaf.server.live import Live

_LONGEST_LINE = 2**27  # bytes; a command's whole result comes as one line
_NOUNS = {"discover": "look through the inbox", "remove": "removal", "delete": "deletion"}


@dataclass
class Job:
    id: int
    command: str
    release: int  # that was live when it started
    running: bool = True
    step: str = "Starting"
    done: int = 0
    total: int = 1
    result: dict[str, Any] | None = None
    error: str | None = None


class Jobs:
    def __init__(self, live: Live) -> None:
        self.live = live
        self.last: Job | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def is_training(self) -> bool:
        return bool(self.last and self.last.running and self.last.command != "discover")

    def start(self, command: str, *arguments: object, **options: object) -> Job:
        """Start the method of Project that is named `command`, unless a job is still running."""
        if self.last and self.last.running:
            raise BusyError(
                f"A {_NOUNS.get(self.last.command, self.last.command)} is still running. Try again after it."
            )
        self.last = job = Job(self.last.id + 1 if self.last else 1, command, self.live.model.release)
        self._task = asyncio.create_task(self._run(job, [str(self.live.folder), command, arguments, options]))
        return job

    async def stop(self) -> None:
        """Kill the running job, if there is one. A command that is cut short changes nothing."""
        if self._task:
            self._task.cancel()
            with suppress(asyncio.CancelledError):
                await self._task

    async def _run(self, job: Job, call: list[object]) -> None:
        try:
            await self._follow(job, call)
            if job.result is None and job.error is None:
                job.error = f"The {job.command} stopped early, perhaps for lack of memory. See the server's log."
            await asyncio.to_thread(self.live.refresh)
        except (NewleafError, OSError) as error:
            job.error = str(error)
        finally:
            job.running = False
        if job.error:
            log.warning("The %s failed: %s", job.command, job.error)

    async def _follow(self, job: Job, call: list[object]) -> None:
        """Run the call in a worker process, and copy each line that it reports into the job."""
        pipe = asyncio.subprocess.PIPE
        worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "newleaf.server.worker"),
            stdin=pipe,
            stdout=pipe,
            limit=_LONGEST_LINE,
            start_new_session=True,  # Ctrl-C is for the server, which stops it
        )
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(json.dumps(call).encode())
            worker.stdin.close()
            async for line in worker.stdout:
                vars(job).update(json.loads(line))
            await worker.wait()
        finally:
            if worker.returncode is None:
                worker.kill()
                await worker.wait()
