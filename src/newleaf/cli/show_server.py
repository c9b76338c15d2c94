"""A server in a terminal: what it says at its start, its log, and its end."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress

import uvicorn

from newleaf.cli.terminal import counted, inert, say, say_json
from newleaf.data.recordings import MAX_RECORDED_BYTES
from newleaf.parallel import one_blas_thread
from newleaf.server.background import RepeatFilter, log
from newleaf.server.options import EXIT_SECONDS
from newleaf.server.service import Service


class _LogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Write the time and the message, escaped so that a user's text cannot start a log line of its own."""
        trace = self.formatException(record.exc_info).split("\n") if record.exc_info else []
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.title()}: "
        lines = [f"{time.strftime('%Y-%m-%d %H:%M:%S')} {level}{record.getMessage().strip()}", *trace]
        return "\n    ".join(map(inert, lines))


def run(server: uvicorn.Server, listener: socket.socket, service: Service, as_json: bool) -> None:
    (handler := logging.StreamHandler()).setFormatter(_LogFormatter())
    for name in ("asyncio", "uvicorn.error"):  # they log each faulty connection
        logging.getLogger(name).addFilter(RepeatFilter())
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
    # uvicorn sends the signal again once it has shut down, which would make a clean stop look like a failure.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), one_blas_thread():
        host = service.options.host
        url = f"http://{f'[{host}]' if ':' in host else host or '0.0.0.0'}:{listener.getsockname()[1]}"
        _greet(service, url)
        if as_json:
            say_json({"url": url, "release": service.live.model.release})
            sys.stdout.flush()
        threading.Thread(target=_exit_in_time, args=[server], daemon=True).start()
        server.run([listener])
    log.info("Stopped.")


def _exit_in_time(server: uvicorn.Server) -> None:
    """End the process if it is still running EXIT_SECONDS after the signal to stop. Stored data stays whole.

    Python would wait for its threads, and one that is inside the model cannot be interrupted.
    """
    while not server.should_exit:
        time.sleep(0.1)
    time.sleep(EXIT_SECONDS)
    log.warning("Stopped with work unfinished, %d seconds after the signal.", EXIT_SECONDS)
    os._exit(0)


def _greet(service: Service, url: str) -> None:
    model, options, settings = service.live.model, service.options, service.settings
    classes = counted(len(model.classes), "class")
    say(f"Serving release {model.release} of {service.folder}, with {classes}.", "bold", error=True)
    review = f"{url}/review" if options.allows_review else "off; set NEWLEAF_REVIEW_TOKEN to turn it on"
    kept = f"for {counted(settings.inbox_days, 'day')}" + (", masked" if model.kind.has_words else "")
    if options.record:
        recording = f"unknown and doubtful inputs, up to {settings.inbox_limit:,}, {kept}"
    elif options.record_to:
        recording = f"unknown and doubtful inputs to {options.record_to}, up to {MAX_RECORDED_BYTES / 1e9:g} GB, {kept}"
    else:
        recording = f"off; {'--record' if service.project else '--record-to FOLDER'} keeps unknown inputs for review"
    for name, value in [
        ("Review page", review if service.project else "none, since an export is read-only"),
        ("Predict", f"POST {url}/predict" + ("" if model.kind.has_words else "/image")),
        ("Rasa's NLU URL", url if model.kind.has_words else ""),
        ("API docs", f"{url}/docs"),
        ("Recording", recording),
        ("Workers", f"{options.workers} processes run the model" if options.workers > 1 else ""),
    ]:
        if value:
            say(f"  {name:<15} {value}", error=True)
