"""A thread pool that never keeps a process alive.

`ThreadPoolExecutor` joins its threads before any exit handler runs, so one long turn would hold a
deploy up, with no chance to hand the turn back.
"""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

Job = Callable[[], object]
IDLE_SECONDS = 30.0


class DaemonPool:
    """Grows on demand up to `most` threads. One that stays idle ends.

    One thread is roused at a time, and rouses the next if jobs remain. Rousing one per job would
    have them all fight for the GIL, when a few can often do every job.
    """

    def __init__(self, most: int, name: str) -> None:
        self._most, self._name = most, name
        self._lock = threading.Lock()
        self._jobs = deque[Job]()
        self._idle: list[threading.Lock] = []  # Each thread's gate, the latest to stop last.
        self._threads = 0
        self._rousing = self._closed = False

    def spawn(self, job: Job) -> None:
        """Runs a job soon. What it raises is lost."""
        self._jobs.append(job)
        self.rouse()

    def rouse(self) -> None:
        """Makes sure that a thread is on its way, if a job waits and there is room for one."""
        with self._lock:
            if self._rousing or not self._jobs:
                return
            if self._idle:
                self._rousing = True
                self._idle.pop().release()
                return
            if self._threads >= self._most:
                return
            self._rousing = True
            self._threads += 1
        self._add_thread()

    def shutdown(self) -> None:
        """Ends each thread once no job is left, and waits for none."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().release()

    def _add_thread(self) -> None:
        try:
            threading.Thread(target=self._serve, name=self._name, daemon=True).start()
        except (RuntimeError, MemoryError):  # The system allows no more just now.
            with self._lock:
                self._threads -= 1
                self._rousing = False

    def _serve(self) -> None:
        gate, roused = threading.Lock(), True
        gate.acquire()
        while True:
            with self._lock:
                self._rousing = self._rousing and not roused
                job = self._jobs.popleft() if self._jobs else None
                if job is None and self._closed:
                    self._threads -= 1
                    return
                if job is None:
                    self._idle.append(gate)
            if job:
                self.rouse()
                with suppress(BaseException):
                    job()
            elif not self._rest(gate):
                return
            job, roused = None, job is None

    def _rest(self, gate: threading.Lock) -> bool:
        """False if nothing roused the thread for so long that it should end."""
        if gate.acquire(timeout=IDLE_SECONDS):
            return True
        with self._lock:
            if gate.acquire(blocking=False):
                return True
            self._idle.remove(gate)
            self._threads -= 1
            return False
