"""Group commit: callers who arrive during one transaction share the next."""

import threading
import time
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Generic, TypeVar

from ..errors import Unavailable

T = TypeVar("T")
Then = Callable[[bool], None]
PATIENCE = 2.5  # Slack waits three seconds for its answer.
_CROWD, _LINGER = 3, 0.001


class _Caller(Generic[T]):
    """Waits at its gate, or else has left `then` behind, to be told whether the work was done."""

    __slots__ = ("error", "gate", "then", "work")

    def __init__(self, work: T, then: Then | None = None) -> None:
        self.work, self.then = work, then
        self.gate = threading.Lock()
        self.gate.acquire()
        self.error: BaseException | None = None


class Batcher(Generic[T]):
    """Runs `flush` on one caller's thread at a time, so it needs no thread of its own."""

    def __init__(self, flush: Callable[[Sequence[T]], None]) -> None:
        self._flush = flush
        self._lock = threading.Lock()
        self._waiting: list[_Caller[T]] = []  # The first has never left, so it can lead.
        self._leader: _Caller[T] | None = None
        self._was_crowded = False

    def submit(self, work: T) -> None:
        """Returns once `work` has been flushed, or raises what kept it from that."""
        me = _Caller(work)
        with self._lock:
            self._waiting.append(me)
            self._leader = self._leader or me
            follows = self._leader is not me
        try:
            if follows and not me.gate.acquire(timeout=PATIENCE) and not self._withdraw(me):
                me.gate.acquire()
        except BaseException:
            # A signal handler raised. Just leaving could leave the others without a leader.
            self._withdraw(me)
            raise
        finally:
            if self._leader is me:
                self._lead()
        if me.error:
            raise me.error

    def leave(self, work: T, then: Then) -> bool:
        """Adds `work` to a flush that somebody else already waits for. False if there is none.

        `then` runs on that caller's thread, so it must be quick and raise nothing.
        """
        with self._lock:
            if self._waiting:
                self._waiting.append(_Caller(work, then))
            return bool(self._waiting)

    def _withdraw(self, me: _Caller[T]) -> bool:
        """False if it is too late: the work is being flushed, or its caller is to lead."""
        with self._lock:
            if me is self._leader or me not in self._waiting:
                return False
            self._waiting.remove(me)
            stranded = [*takewhile(lambda caller: caller.then, self._waiting)]
            del self._waiting[: len(stranded)]
        for caller in (me, *stranded):
            caller.error = Unavailable("A commit ahead of this one is stuck.")
        _tell(stranded)
        return True

    def _lead(self) -> None:
        try:
            if self._was_crowded:
                time.sleep(_LINGER)  # More are on their way, and a flush costs the same for many.
        finally:
            self._flush_waiting()

    def _flush_waiting(self) -> None:
        with self._lock:
            batch, self._waiting = self._waiting, []
        self._was_crowded = len(batch) >= _CROWD
        try:
            self._attempt(batch)
        finally:
            with self._lock:
                # Those who waited through a failure get it too, and not a second wait.
                if isinstance(error := batch[0].error, Unavailable):
                    for caller in self._waiting:
                        caller.error = error
                    batch, self._waiting = batch + self._waiting, []
                self._leader = successor = self._waiting[0] if self._waiting else None
            _tell([*([successor] if successor else []), *batch[1:]])

    def _attempt(self, batch: Sequence[_Caller[T]]) -> None:
        try:
            self._flush([caller.work for caller in batch])
        except Exception as error:
            for caller in batch:
                if len(batch) == 1 or isinstance(error, Unavailable):
                    caller.error = error
                else:
                    self._attempt([caller])  # One caller's mistake must not fail the rest.
        except BaseException:
            for caller in batch:
                caller.error = Unavailable("The commit was interrupted.")
            raise


def _tell(callers: Sequence[_Caller[T]]) -> None:
    for caller in callers:
        caller.gate.release()
    for caller in callers:
        if caller.then:
            caller.then(caller.error is None)
