"""The caller's side of one model call: its words, its chances to cancel, and its deadline.

To wake for every token would cost more CPU than the rest of a turn. So between reads the thread
pauses, and tokens gather in the socket.
"""

import sys
import threading
import time
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import cast

import httpx2

from chloe.agent.model import ModelUnavailable
from chloe.forks import ForkAware

if sys.platform != "win32":
    import fcntl
    import termios

_HEARTBEAT = 0.25
"""The longest pause between chances to cancel."""
_LONGEST_IN_A_CROWD = 0.75
"""The same in a process with hundreds of turns. A cancelled turn has a second to stop."""
_QUIET = 0.08
"""A stream that is silent for this long may have ended."""
_FULL_BATCH = 500
_FRAMING = {"http": 8, "https": 64}
"""No fewer than the bytes that HTTP and TLS put around a chunk."""
_MOST_UNREAD = 100_000
"""Bytes. With many more in its buffer, a socket would make the server wait."""
_CROWDED = 1.0
"""The `least_interval` of a hundred turns. From there on, streams queue to be read."""
_LONGEST_QUEUE = 3.0
"""Seconds. A stream that reads for longer is stuck on half a record, and nobody waits for it."""


class _ReadingQueue(ForkAware):
    """Lets one stream at a time read what has gathered.

    Each TLS record hands the GIL over, and a thread that waits for the GIL wakes every 5 ms.
    Hundreds of those leave no CPU for anything else. One that waits for a lock just sleeps.
    """

    def __init__(self) -> None:
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._lock, self._taken_at = threading.Lock(), 0.0

    def join(self, reading: ExitStack) -> None:
        """Waits for the caller's turn, which lasts until `reading` is closed."""
        if self._lock.acquire(timeout=max(self._taken_at + _LONGEST_QUEUE - time.monotonic(), 0)):
            self._taken_at = time.monotonic()
            reading.callback(self._lock.release)


_reading_queue = _ReadingQueue()


class Interrupted(BaseException):
    """Carries what `write` raised past the SDK's handlers and ours."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class ModelCall:
    def __init__(self, write: Callable[[str], None], time_limit: float) -> None:
        self._write = write
        self._shown = getattr(write, "shown", True)
        self._least_interval: Callable[[], float] = getattr(write, "least_interval", float)
        self._time_limit = time_limit
        self._began = self._written_at = time.monotonic()

    def time_left(self) -> float:
        return self._time_limit - self._elapsed()

    def write(self, words: str) -> None:
        self._written_at = time.monotonic()
        try:
            self._write(words)
        except Exception as error:
            raise Interrupted(error) from None

    def check(self, words: str = "") -> None:
        self.write(words)
        if self.time_left() <= 0:
            raise ModelUnavailable(f"it took too long (time_limit={self._time_limit:g})")

    def wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.write("")
            time.sleep(min(left, _HEARTBEAT))

    def batches(self, response: httpx2.Response, pause: Callable[[], float]) -> Iterator[bytes]:
        """The body, in pieces that each hold all that had arrived.

        `pause` says how long the next piece can wait. It waits less early in a call, so that a
        short answer does not end late.
        """
        socket, framing = _socket_of(response), _FRAMING.get(response.url.scheme, 0)
        if socket is None:
            yield from _chunks_of(response)
            return
        batch: list[bytes] = []
        unread, waited, idle_since = 0, False, time.monotonic()
        try:
            with ExitStack() as reading:
                for chunk in _chunks_of(response):
                    batch.append(chunk)
                    if not unread:
                        # A read that took no time came from a buffer, which may hold more.
                        waited = time.monotonic() - idle_since > 0.001
                    unread -= len(chunk) + framing
                    if unread > 0 or ((unread := _unread(socket)) and len(batch) < _FULL_BATCH):
                        continue
                    arrived, batch = b"".join(batch), []
                    reading.close()
                    yield arrived
                    may_pause, waited = waited and not unread, False
                    if may_pause and (seconds := pause()):
                        unread = self._pause(socket, seconds)
                        if unread and self._least_interval() >= _CROWDED:
                            _reading_queue.join(reading)
                            waited = True  # What a buffer holds can wait for the next pause.
                    idle_since = time.monotonic()
        except Exception:
            yield b"".join(batch)  # It may say why the stream broke, and what it cost.
            raise
        yield b"".join(batch)

    def _pause(self, socket: int, seconds: float) -> int:
        """Returns how many bytes have gathered."""
        if self._shown:
            seconds = max(seconds, min(self._least_interval() / 4, _LONGEST_IN_A_CROWD))
            time.sleep(min(seconds, self._elapsed()))
            return _unread(socket)
        # Words that nobody sees can wait for the last. To count bytes costs less than to read.
        before, unread = -1, 0
        while before < unread < _MOST_UNREAD:
            time.sleep(min(seconds, _QUIET, self._elapsed() / 3))
            before, unread = unread, _unread(socket)
            if time.monotonic() - self._written_at > _HEARTBEAT - _QUIET:
                self.check()
        return unread

    def _elapsed(self) -> float:
        return time.monotonic() - self._began


def _chunks_of(response: httpx2.Response) -> Iterable[bytes]:
    """`iter_bytes` costs time for each chunk, so it is used only where it has work to do."""
    if "content-encoding" in response.headers or response.is_stream_consumed:
        return response.iter_bytes()
    return cast(httpx2.SyncByteStream, response.stream)


def _socket_of(response: httpx2.Response) -> int | None:
    """Its file descriptor, if it has one to itself whose bytes can be counted."""
    if sys.platform == "win32" or response.http_version == "HTTP/2":
        return None
    stream = response.extensions.get("network_stream")
    socket = stream and stream.get_extra_info("socket")
    return socket.fileno() if socket else response.extensions.get("fileno")


def _unread(socket: int) -> int:
    count = array("i", [0])
    with suppress(OSError):  # It has been closed, after the last chunk.
        fcntl.ioctl(socket, termios.FIONREAD, count)
    return count[0]
