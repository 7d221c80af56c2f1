"""Which code runs each kind of item, and what becomes of an item that keeps crashing."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext

from .. import codec
from ..agent.run import Failure
from ..errors import Unavailable
from ..events import Event
from ..problems import describe, log
from ..store import handovers, lanes, timers
from ..store.change import Change, LeaseLost, address_in
from ..store.erasure import VOID
from . import edits, handover, inbox, listener, outbox, scheduled, set_aside, turns, work
from .binding import ACCOUNT_GONE, Binding
from .questions import expire
from .work import TURN_KINDS, Leaving, Task

MOST_CRASHES = 3
MOST_ENDINGS = 3  # An apology may be cut off too, by whatever else is killing the process.
_ALONE_SECONDS = 3.0
_LEFT_TIMES = 11  # The waits between so many tries add up to over ten minutes.


def _screen(binding: Binding, task: Task, *, observed: bool = True) -> None:
    if answer := inbox.screen(binding, task, observed=observed):
        turns.TurnRunner(binding, task, answer).run()


_HANDLERS: dict[str, Callable[[Binding, Task], object]] = {
    **dict.fromkeys(TURN_KINDS, turns.take),
    work.EVENT: _screen,
    work.PIECE: outbox.send,
    edits.EDIT: edits.carry_out,
    work.SETTLE: outbox.settle,
    work.EXPIRE: expire,
    work.EXPIRE_FORM: expire,
    timers.SCHEDULED: scheduled.carry_out,
    timers.WAKE: scheduled.wake,
    handovers.HAND_OVER: handover.show,
    work.LISTEN: listener.hold,
    VOID: lambda binding, task: task.finish(),
}


def run(bindings: Mapping[str, Binding], task: Task) -> None:
    """Runs an item inside the app's contexts."""
    binding = bindings[address_in(task.lease.pool)]
    try:
        is_work = task.item.kind != work.LISTEN and not _is_hopeless(task)
        with ExitStack() as contexts:
            for wrapper in binding.process.wrappers if is_work else ():
                contexts.enter_context(wrapper(task.item))
            _handle(binding, task)
    except (LeaseLost, Leaving, Unavailable):
        raise
    except Exception as error:
        binding.report_item(task.item, "hook_failed", f"A context raised {describe(error)}", error)
        task.postpone()
    except BaseException as error:
        log.error("%s cut run %s off, as a crash would.", type(error).__name__, task.item.run_id)
        raise


def _handle(binding: Binding, task: Task) -> None:
    handler = _HANDLERS.get(task.item.kind)
    try:
        if binding.has_accounts and task.item.kind != VOID:
            binding = binding.at(task.item.address)
        if binding.is_gone:
            set_aside.one(binding, task, ACCOUNT_GONE, "The app no longer knows this account.")
        elif handler is None:
            _leave_to_a_newer_release(binding, task)
        elif task.abandoned and _end_abandoned(binding, task):
            return
        elif task.lease.interrupted and task.item.kind not in (work.LISTEN, VOID):
            _restart(binding, task, handler)
        else:
            handler(binding, task)
    except Unavailable:
        task.postpone()
    except Exception as error:
        binding.report_item(task.item, "internal_error", describe(error), error)
        task.postpone(interrupted=True)


def _leave_to_a_newer_release(binding: Binding, task: Task) -> None:
    """If that release was rolled back, the item would otherwise block its lane for good."""
    item = task.item
    # Its age alone would not do, as it may have spent that time behind other work.
    if item.delays >= _LEFT_TIMES and binding.now() > item.at + turns.LONGEST_DELAY:
        message = f"No running release knows work of the kind {item.kind!r}, so it is set aside."
        set_aside.one(binding, task, "newer_work", message)
    else:
        log.info("Leaving work of kind %r to the release that made it.", item.kind)
        task.postpone()


def _end_abandoned(binding: Binding, task: Task) -> bool:
    """Ends an item whose thread was left behind. False if it goes on, without a hook that hung."""
    item, last = task.item, task.abandoned[-1]
    if last.hook and last.stall and item.kind != work.PIECE:
        binding.report_item(item, "hook_stalled", f"{last.hook.name} {last.stall}.")
    task.commit(Change())  # What the old thread had begun to commit is now in, or refused.
    endings = [each for each in task.abandoned if each.ends_the_work]
    if item.kind == work.PIECE:
        outbox.stalled(binding, task, f"A send {last.stall}.")
    elif not endings:
        return False
    elif not _is_hopeless(task):
        stall = endings[0].stall
        task.lease.interrupted = True  # So that its draft is ended, as after a crash.
        failure = Failure("stalled", f"The turn {stall}.") if stall else None
        task.patiently(lambda: turns.take(binding, task, failure))  # Put back, it would run again.
    else:
        set_aside.one(binding, task, "stalled", f"It {endings[-1].stall}, and is set aside.")
    return True


def _is_hopeless(task: Task) -> bool:
    """Whether abandoned work ends with none of the app's code. A turn first gets its apology."""
    return sum(each.ends_the_work for each in task.abandoned) > (task.item.kind in TURN_KINDS)


def _restart(binding: Binding, task: Task, handler: Callable[[Binding, Task], object]) -> None:
    """Each restart is counted just before it begins, so that one that never began is not."""
    item, crashes = task.item, task.item.restarts + 1
    is_turn, is_event = item.kind in TURN_KINDS, item.kind == work.EVENT
    if item.kind == work.PIECE:
        outbox.send_again(binding, task)
        return
    if crashes >= MOST_CRASHES + (MOST_ENDINGS if is_turn or is_event else 0):
        set_aside.one(binding, task, "set_aside", _crashed(task))
        return
    last = MOST_CRASHES - 1  # After that a turn only apologises, but an event still runs hooks.
    goes_alone = (is_turn and crashes == last) or (is_event and crashes >= last)
    with _alone(binding.process.last_attempt) if goes_alone else nullcontext():
        task.commit(Change(writes=[lanes.count_restart(item)], counted=True))
        if crashes < MOST_CRASHES:
            handler(binding, task)
        elif is_turn:
            turns.take(binding, task, Failure("set_aside", _crashed(task)))
        else:
            _go_on_unobserved(binding, task)


def _go_on_unobserved(binding: Binding, task: Task) -> None:
    """Somebody waits for the answer to a message or a press, whatever its observers do."""
    if inbox.wants_turn(binding, codec.load(task.item.payload, Event)):
        _screen(binding, task, observed=False)
    else:
        set_aside.one(binding, task, "set_aside", _crashed(task))


def _crashed(task: Task) -> str:
    return f"It was cut off {task.item.restarts + 1} times, and is set aside."


@contextmanager
def _alone(lock: threading.Lock) -> Iterator[None]:
    """Last attempts go one at a time, so that a turn that kills its process takes few with it."""
    acquired = lock.acquire(timeout=_ALONE_SECONDS)
    try:
        yield
    finally:
        if acquired:
            lock.release()
