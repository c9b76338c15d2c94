"""uvicorn's protocol on the httptools parser, with the bounds that it lacks.

That parser takes 150 µs less for each request than the one in pure Python. Left alone, it would hold a header of any
size and any number of pipelined requests, and drop the body of a request that offers an upgrade.
"""

import asyncio
from typing import Any, Literal

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES, MAX_HEADER_LINES = 65_536, 200
MAX_PIPELINED = 16  # requests that wait behind the one being answered


class _JoinedWrites:
    """Sends a reply's header with its body, which saves a system call and a packet. uvicorn writes each by itself."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._header, self._is_new = transport, b"", True
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._is_new and not data.startswith(b"HTTP/1.1 100 "):
            self._header, self._is_new = data, False
        else:
            data, self._header = self._header + data, b""
            self._transport.write(data)

    def close(self) -> None:
        self._transport.write(self._header)
        self._transport.close()


class BoundedHttp(HttpToolsProtocol):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.receiving: Literal["header", "body", None] = "header"  # None between requests
        self.headers = []
        self._header_bytes, self._parsing = 0, True

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        self._header_bytes += len(data)  # the callbacks reset it, so it grows only within a header or a trailer
        try:
            while self._parsing and data:
                data = self._parse(data)
            self._check_header()
        except httptools.HttpParserError:
            self._refuse()

    def on_message_begin(self) -> None:
        if len(self.pipeline) >= MAX_PIPELINED:
            raise httptools.HttpParserError
        super().on_message_begin()
        self.receiving = "header"

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        self._check_header()
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            if self.scope["method"] == "POST":  # whose reply always has a body
                self.cycle.transport = _JoinedWrites(self.transport)  # type: ignore[assignment]
            self.receiving, self.headers = "body", []  # or a trailer's fields would join the request's own

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self.receiving = None
            super().on_message_complete()

    def _parse(self, data: bytes | memoryview) -> bytes:
        """Feed the parser, and return what is left to parse.

        That is nothing, unless the request offered an upgrade, as Java's do. It is then returned without the offer.
        """
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as offer:
            method, version = self.parser.get_method(), self.parser.get_http_version().encode()
            if method == b"CONNECT":
                raise httptools.HttpParserError from None
            fields = [b"%s: %s" % field for field in self.headers if field[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            return b"\r\n".join([b"%s %s HTTP/%s" % (method, self.url, version), *fields, b"", data[offer.args[0] :]])
        return b""

    def _check_header(self) -> None:
        if self._header_bytes > MAX_HEADER_BYTES or len(self.headers) > MAX_HEADER_LINES:
            raise httptools.HttpParserError

    def _refuse(self) -> None:
        """Stop parsing after a fault. The whole requests before it are answered, and then the connection closes."""
        self._parsing = False
        if self.cycle and not self.cycle.response_complete and self.receiving != "body":
            self.cycle.keep_alive = False
        elif not self.transport.is_closing():
            self.logger.warning(message := "Invalid HTTP request received.")
            self.send_400_response(message)
