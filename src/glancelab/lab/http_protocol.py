"""uvicorn's compiled HTTP parser, with the limit on header size that it lacks."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 64 * 1024


class LimitedHttpProtocol(HttpToolsProtocol):
    """Closes a connection that sends over `MAX_HEADER_BYTES` without completing a header block.

    A chunked body's trailers are headers too, so only body bytes and a complete block reset it.
    """

    _unparsed_byte_count = 0

    def data_received(self, data: bytes | memoryview) -> None:
        """Parse `data`, and refuse the request if its incomplete headers exceed the limit."""
        self._unparsed_byte_count += len(data)
        super().data_received(data)
        if self._unparsed_byte_count > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's headers exceed {MAX_HEADER_BYTES} bytes.")

    def on_headers_complete(self) -> None:
        """Start the request."""
        self._unparsed_byte_count = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        """Pass on part of the body, whose size the middleware limits."""
        self._unparsed_byte_count = 0
        super().on_body(body)
