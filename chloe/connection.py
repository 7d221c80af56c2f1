"""urllib3's TLS connections, with a short way for the POSTs that send replies.

Through urllib3's pool and http.client, one such call cost more than all the rest of its turn.
"""

import ssl
import time
import weakref
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

import httptools
import urllib3
from requests.structures import CaseInsensitiveDict
from urllib3.exceptions import ProtocolError

from .errors import TryAgain

IDLE_SECONDS = 50.0  # Routers forget idle connections without a word, some after a minute.
LARGEST_ANSWER = 32 * 2**20


class Connection(urllib3.connection.HTTPSConnection):
    """Helps to tell a request that never left from one that may have arrived."""

    _used = 0.0

    def connect(self) -> None:
        try:
            super().connect()
        except OSError as error:
            raise TryAgain(f"no TLS connection to {self.host}: {error}") from None

    def send(self, data: Any) -> None:
        self._used = time.monotonic()
        super().send(data)

    @property
    def is_connected(self) -> bool:
        return time.monotonic() - self._used < IDLE_SECONDS and super().is_connected


class Posted:
    """A whole answer, as llhttp finds it."""

    def __init__(self, connection: Connection, seconds: float) -> None:
        self.headers = CaseInsensitiveDict[str]()
        self.body = bytearray()
        self.status = size = 0
        self.complete = self.keep_alive = False
        self._parser = httptools.HttpResponseParser(self)
        deadline = time.monotonic() + seconds
        while not self.complete:
            if time.monotonic() > deadline:
                raise TimeoutError
            data = connection.sock.recv(2**16)
            if (size := size + len(data)) > LARGEST_ANSWER:
                raise ProtocolError("the answer is too long")
            self._feed(data)
        del self._parser  # The two refer to each other.

    def _feed(self, data: bytes) -> None:
        if not data:
            # Hanging up ends an answer only if it gave no length.
            has_length = "content-length" in self.headers or "transfer-encoding" in self.headers
            if self.status < 200 or has_length:
                raise ProtocolError("the answer is incomplete")
            self.complete = True
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            if not self.complete:
                raise ProtocolError("the answer is not HTTP") from None
            self.keep_alive = False

    def on_message_begin(self) -> None:
        if self.complete:
            raise ProtocolError("nothing was asked")  # Stops the parser.

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode("latin-1")] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code()

    def on_body(self, chunk: bytes) -> None:
        self.body += chunk

    def on_message_complete(self) -> None:
        self.complete, self.keep_alive = self.status >= 200, self._parser.should_keep_alive()


class Posts:
    """Stands in for a urllib3 pool. Each request goes out in one write, and is never repeated."""

    def __init__(self, host: str, port: int | None, **options: Any) -> None:
        self._host, self._port, self._options = host, port, options
        self._idle = deque[Connection]()
        weakref.finalize(self, _close_all, self._idle)

    def urlopen(
        self,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        timeout: urllib3.Timeout,
        **unused: object,
    ) -> Posted:
        lines = [f"POST {url} HTTP/1.1", *map(": ".join, headers.items())]
        request = "\r\n".join([*lines, "\r\n"]).encode() + (body or b"")
        connection = self._kept() or Connection(self._host, self._port, **self._options)
        keep, seconds = False, cast(float, timeout.read_timeout)
        try:
            if connection.sock is None:
                connection.connect()
            if connection.sock.gettimeout() != seconds:
                connection.sock.settimeout(seconds)
            # A server that refuses a large body may answer, and hang up, before it has all come.
            with suppress(ConnectionError, ssl.SSLEOFError):
                connection.send(request)
            answer = Posted(connection, seconds)
            keep = answer.keep_alive
        finally:
            if keep:
                self._idle.append(connection)
            else:
                connection.close()
        return answer

    def _kept(self) -> Connection | None:
        with suppress(IndexError):
            while not (connection := self._idle.pop()).is_connected:
                connection.close()
            return connection
        return None


def _close_all(connections: deque[Connection]) -> None:
    while connections:
        connections.pop().close()
