"""Keeping a channel's `listen` running, in one process at a time."""

import threading
import time
from typing import TYPE_CHECKING

from ..reporting import describe
from ..store import lanes
from ..store.change import Change, Item
from .work import LISTEN, Task, backoff, lane

if TYPE_CHECKING:
    from .host import Host

_LONGEST_PAUSE = 30.0


def begin(host: "Host") -> None:
    if host.channel.listens:
        name = lane(LISTEN, f"{host.name}:")
        host.store.commit(Change(guard=lanes.is_empty(name), items=[Item(name, LISTEN)]))


def hold(host: "Host", task: Task) -> None:
    """The item stays in its lane while the channel listens, so its lease picks the one process."""
    _listen(host, task.lease.cancelled)
    task.finish()


def _listen(host: "Host", stop: threading.Event) -> None:
    failures = 0
    while not stop.is_set():
        began = time.monotonic()
        try:
            host.channel.listen(stop)
            return
        except Exception as error:
            if not stop.is_set():
                host.report("listening_failed", describe(error), error=error)
        failures = 0 if time.monotonic() - began > 2 * _LONGEST_PAUSE else failures + 1
        stop.wait(min(backoff(failures), _LONGEST_PAUSE))
