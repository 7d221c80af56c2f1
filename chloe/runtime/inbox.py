"""The way in: events are stored before they are acknowledged, then screened for a turn."""

import functools
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from attrs import asdict, evolve

from .. import codec
from ..agent import sign_in
from ..agent.receive import is_clear, log_outcome
from ..channels.base import BadEvent, Channel
from ..channels.protocols import Identifier, LocaleFinder
from ..errors import Unavailable
from ..event_loop import resolved
from ..events import (
    CLICK,
    COMMAND,
    FEEDBACK,
    RATING,
    STARTED,
    STOP,
    Event,
    Handled,
    Principal,
    as_principal,
    click_in,
)
from ..store import conversation, lanes, queues
from ..store.change import Change, Item, Outcome, Receipt, Write, address_in, share_of
from . import handover, interruptions, quotes, ratings, slash_commands, stacks, uploads
from .binding import Binding
from .work import EVENT, LONGEST_ID, MESSAGE, SCREENED, SEND, SIDE, TURN, Task, lane

APP = "(app)"
"""The id of the sender of an event that the app itself made."""
# Kinds that a channel need not name: the runtime's own, and those that only hooks ever hear.
_COMMON_KINDS = (CLICK, COMMAND, STOP, STARTED, "other", "interaction", FEEDBACK)
_SCREENING = ("on", "on_event", "respond_when", "replace_in_flight")
_UNOBSERVED = "An event was cut off three times, so it goes on without an observer."


class Inbox:
    def __init__(self, binding: Binding, backlog: "Backlog") -> None:
        self._binding, self._backlog = binding, backlog

    def accept(
        self, events: Sequence[Event], writes: Sequence[Write], one_queue: bool
    ) -> list[str]:
        """What `Host.accept` describes."""
        binding, sound, flaws = self._binding, [], []
        store = binding.store
        for event in events:
            if flaw := _wrong_type(event):
                binding.count("bad_events")
                flaws.append(flaw)
            else:
                _report_unknown_kind(binding, event)
                named = binding.policy.own(event)
                if event.kind == CLICK and RATING.fullmatch(event.text):
                    named = evolve(named, kind=FEEDBACK)
                sound.append(quotes.admit(binding, named) if event.quotes else named)
        taken = self._admitted(sound, one_queue)
        if changes := [
            *(change for _, change in taken),
            *([Change(writes=writes)] if writes else []),
        ]:
            store.commit(*changes)
        if any(change.guard for change in changes):
            binding.process.worker.notice_cancellations()
        for event, change in taken:
            if change.outcome is Outcome.DUPLICATE:
                binding.count("duplicates")
                log_outcome("duplicate", event.address, binding.run_id(event.id))
            else:
                binding.count(f"received.{event.kind}")
        binding.process.accepted([event.address for event, _ in taken])
        if flaws and not one_queue:
            raise BadEvent("; ".join(flaws))
        for flaw in flaws:
            binding.report("bad_event", flaw)
        return [binding.run_id(event.id) for event in sound]

    def _admitted(self, events: Sequence[Event], one_queue: bool) -> list[tuple[Event, Change]]:
        """The events that somebody wants and there is room for, each with what will store it."""
        taken = [(event, change) for event in events if (change := storing(self._binding, event))]
        if taken:
            usual = [event.address for event, _ in taken if not _jumps_backlog(event)]
            usual += [self._binding.root] if usual and self._binding.account else []
            self._backlog.admit(len(taken), () if one_queue else usual)
        return [(event, change) for event, change in taken if not self._is_dropped(event)]

    def _is_dropped(self, event: Event) -> bool:
        """Under polling one chat cannot be refused, and must not grow the store without end."""
        binding, flooded = self._binding, self._backlog.flooded
        address = binding.root if binding.root in flooded else event.address
        if address not in flooded or _jumps_backlog(event):
            return False
        binding.reject("flooded", address)
        if binding.memory.allow(f"flooded:{address}", 1, 3600):
            whose = "account" if address == binding.root else "conversation"
            message = f"This {whose} is far over its backlog, so its messages are dropped."
            binding.report("flooded", message, address=address)
        return True


def _jumps_backlog(event: Event) -> bool:
    """A stop, an answer or `/clear` must get through to the very conversation that is full."""
    return _is_urgent(event) or is_clear(event.text)


def _report_unknown_kind(binding: Binding, event: Event) -> None:
    channel, kind = binding.channel, event.kind
    if kind in channel.kinds or kind in _COMMON_KINDS:
        return
    if "on_event" in channel.options or _is_watched(binding, event):
        return
    binding.count("unknown_kinds")
    if binding.memory.allow(f"chloe:kind:{kind}", 1, 3600):
        binding.report(
            "unknown_kind",
            f"An event of the kind {kind[:100]!r} got no turn, as {binding.name!r} knows only "
            f"{sorted(channel.kinds)}. Add it to kinds, or give it the kind 'other' to have it "
            "ignored. This is reported once an hour.",
        )


def storing(binding: Binding, event: Event) -> Change | None:
    """What will store an event, or `None` if it is turned away or nobody wants it."""
    channel = binding.channel
    run_id, address, person = binding.run_id(event.id), event.address, event.person
    if flaw := _flaw(event, f"{address}{person}{event.kind}{event.key}"):
        binding.reject("malformed_body", flaw)
        return None
    gate = channel.options.get("accept")
    if gate and event.kind != STARTED and not binding.call("accept", gate, event, event.raw):
        binding.count("not_accepted")
        log_outcome("not_accepted", address, run_id)
        return None
    screened = _needs_screening(binding, event)
    if not (screened or wants_turn(binding, event)):
        binding.count(f"received.{event.kind}")
        log_outcome("not_listened_for", address, run_id)
        return None
    event, files = uploads.keep(binding, event, run_id) if event.files else (event, [])
    aside = Item(lane(SIDE, address), EVENT, codec.dump(event), run_id, person)
    now = binding.now()
    until = now + max(binding.settings.retention, channel.retry_window)
    key, private = event.key or "", int(event.private)
    receipt = Receipt(run_id, address, person, event.kind, key, now, until, private)
    if screened:
        return Change(receipt=receipt, items=[aside], writes=files)
    delay = _hold(binding, event)
    item = Item(_turn_lane(binding, event, run_id), MESSAGE, aside.payload, run_id, person, delay)
    # It must not overtake a press, say, that is still on its way through the side lane.
    detour = None if event.kind == STARTED else aside
    change = Change(receipt=receipt, items=[item], detour=detour, writes=files)
    if is_clear(event.text):
        change.guard, change.locks = interruptions.guard(binding, event, run_id), [item.lane]
    return change


def _flaw(event: Event, names: str) -> str | None:
    if event.id in ("", str(None)):  # Every later event with no id would count as its copy.
        return "the event has no id"
    if len(names) > LONGEST_ID or not names.isprintable():
        return f"its ids are unprintable, or longer than {LONGEST_ID} characters together"
    return None


def _turn_lane(binding: Binding, event: Event, run_id: str) -> str:
    if event.kind == COMMAND and slash_commands.starts_at_once(binding, event):
        return lane(SIDE, f"{event.address}\t{run_id}")
    return lane(TURN, event.address)


def _hold(binding: Binding, event: Event) -> float:
    may_stack = event.album or not event.text or "stack_within" in binding.channel.options
    return stacks.hold(binding, event) if may_stack else 0.0


def wants_turn(binding: Binding, event: Event) -> bool:
    respond_to = binding.policy.respond_to
    asked_for = bool(respond_to) and event.kind in (CLICK, COMMAND)
    return event.kind in respond_to or asked_for or event.kind == STARTED


def _is_urgent(event: Event) -> bool:
    return event.kind == STOP or click_in(event.text) is not None


def _needs_screening(binding: Binding, event: Event) -> bool:
    """Without hooks an event goes straight to its turn, which saves a commit."""
    if event.kind in (STARTED, FEEDBACK):
        return event.kind == FEEDBACK
    options = binding.channel.options
    hooked = any(map(options.get, _SCREENING)) and wants_turn(binding, event)
    return bool(
        hooked or _observers(binding, event) or _is_urgent(event) or _is_watched(binding, event)
    )


def _is_watched(binding: Binding, event: Event) -> bool:
    return binding.observer is not None and binding.observer.watches(event)


def _observers(binding: Binding, event: Event) -> list[Callable[[Event], object]]:
    options = binding.channel.options
    by_kind: Mapping[str, Any] = options.get("on", {})
    return [each for each in (by_kind.get(event.kind), options.get("on_event")) if each]


def identify(binding: Binding, event: Event) -> Event:
    """Pins the principal and the locale. Whatever goes wrong, the turn is anonymous."""
    needs_locale = binding.agent.choose_wording and not event.locale and event.kind != STARTED
    if needs_locale and isinstance(channel := binding.channel, LocaleFinder):
        event = evolve(event, locale=binding.call("locale_of", channel.locale_of, event, event))
    resolve = binding.channel.options.get("resolve_identity")
    if resolve is None or event.kind == STARTED:
        return event
    lookup = functools.partial(_principal, binding.channel, resolve)
    return evolve(event, principal=binding.call("resolve_identity", lookup, event, event))


def _principal(
    channel: Channel, resolve: Callable[[Any], object], event: Event
) -> Principal | None:
    evidence = channel.evidence(event) if isinstance(channel, Identifier) else event
    found = as_principal(resolved(resolve(evidence)))
    return found and codec.load(codec.dump(found), Principal)


def screen(binding: Binding, task: Task, *, observed: bool) -> Event | None:
    """Runs the hooks, and passes the event on to its turn.

    An answer to a question is returned instead, for the caller to take at once.
    """
    event = identify(binding, codec.load(task.item.payload, Event))
    passed = wants_turn(binding, event)
    if event.kind == FEEDBACK:
        ratings.take(binding, event)
    if not _is_sign_in_code(binding, event, task):
        if binding.observer and _is_watched(binding, event):
            binding.call("the channel", binding.observer.observe, event, event)
        for observer in _observers(binding, event):
            if observed:
                binding.call("an observer", observer, event, event)
            else:
                binding.report_item(task.item, "hook_failed", _UNOBSERVED)
        test = binding.channel.options.get("respond_when")
        if passed and test and event.kind not in (CLICK, COMMAND):
            passed = bool(binding.call("respond_when", test, event, event, event.raw))
            passed = passed or handover.wants(binding, event)
            event = evolve(event, addressed=True)
    if passed and click_in(event.text):
        return event
    change = _forwarding(binding, task, event) if passed else _ending(binding, task, event)
    task.finish(change)
    if change.guard:
        binding.process.worker.notice_cancellations()
    if not passed:
        uploads.release(binding, event)
    return None


def _is_sign_in_code(binding: Binding, event: Event, task: Task) -> bool:
    if not (event.private and event.text and binding.agent.tools | binding.agent.jobs):
        return False
    return sign_in.holds_code(binding.store, binding.policy.incoming(event), task.item.at)


def _ending(binding: Binding, task: Task, event: Event) -> Change:
    stops = event.kind == STOP and binding.policy.rules_for(event).allow_from is None
    outcome = "stopped" if stops else "turned_down" if wants_turn(binding, event) else "observed"
    outcome = "feedback" if event.kind == FEEDBACK else outcome
    log_outcome(outcome, event.address, task.item.run_id)
    handled = codec.dump(Handled(outcome=outcome))
    noted = conversation.conclude(task.item.run_id, handled, granted=False)
    if not stops:
        return Change(writes=[noted])
    turns = lane(TURN, event.address)
    return Change(writes=[noted], locks=[turns], guard=lanes.cancel(turns, waiting_too=False))


def _forwarding(binding: Binding, task: Task, event: Event) -> Change:
    turns, delay = _turn_lane(binding, event, task.item.run_id), _hold(binding, event)
    payload = codec.dump(evolve(event, arrived=event.arrived or task.item.at))
    item = Item(turns, SCREENED, payload, task.item.run_id, event.person, delay)
    return Change(items=[item], guard=interruptions.guard(binding, event, task.item.run_id))


_TRUSTED_SECONDS = 5.0
_SHARE = 8  # Several processes are filling the same room.
_FLOOD = 10  # Times a conversation's limit.


class Backlog:
    """How much of a channel's work is waiting, without counting it for every request."""

    def __init__(self, binding: Binding) -> None:
        channel, self._store = binding.name, binding.process.store
        self._settings, self._outages = binding.settings, binding.outages
        self._has_accounts = binding.has_accounts
        self._incoming = [f"{role}:{channel}" for role in (SIDE, TURN)]
        self._outgoing = f"{SEND}:{channel}"
        self._credit, self._full, self._trusted_until = 0, False, 0.0
        self._crowded: set[str] = set()
        self.flooded: Collection[str] = ()
        """Conversations and accounts so far past their limit that even what cannot be refused is
        dropped. An account is named by the start of its addresses."""

    def admit(self, count: int, addresses: Collection[str]) -> None:
        """Raises `Unavailable` if the channel, or a conversation or account named, has no room."""
        if time.monotonic() > self._trusted_until or self._credit < count:
            self._count()
        if self._full:
            raise Unavailable("The backlog is full.")
        if not self._crowded.isdisjoint(addresses):
            raise Unavailable("The backlog of this conversation or account is full.")
        self._credit -= count

    def _count(self) -> None:
        """Happens whenever a share of the room has been used, so it is exact near the limit."""
        store, settings = self._store, self._settings
        began, most = time.monotonic(), settings.max_per_conversation
        # Other requests go by the old count meanwhile, instead of all counting.
        self._credit, self._trusted_until = most, began + _TRUSTED_SECONDS
        waiting = queues.backlog(store, self._incoming)
        unsent = queues.backlog(store, [self._outgoing])
        sizes = queues.crowded(store, self._incoming, most) if waiting >= most else {}
        # A chat that outruns its throttled replies is slowed. An outage is not the chat's doing.
        is_outrun = unsent >= most and not self._outages.is_failing()
        outrun = queues.crowded(store, [self._outgoing], most) if is_outrun else {}
        self._crowded = {address_in(lane) for lane in (*sizes, *outrun)}
        self.flooded = {address_in(lane) for lane, size in sizes.items() if size >= most * _FLOOD}
        # However much a conversation or an account holds, it takes up a tenth of the room.
        if self._has_accounts:
            sizes = self._with_accounts(sizes, waiting, unsent)
        waiting -= sum(size - settings.max_backlog // 10 for size in sizes.values())
        room = min(settings.max_backlog - waiting, settings.max_unsent - unsent)
        self._full = room <= 0
        self._credit = most if self._full else min(room, most) // _SHARE
        if self._full or self._crowded:
            # Refusing must stay cheap: counting gets at most a twentieth of the time.
            self._trusted_until = began + (time.monotonic() - began) * 20

    def _with_accounts(self, sizes: dict[str, int], waiting: int, unsent: int) -> dict[str, int]:
        """Notes the accounts that are full, and returns `sizes` with them for their own lanes."""
        most, most_unsent = self._settings.max_per_account, self._settings.max_unsent // 10
        full = queues.full_accounts(self._store, self._incoming, most) if waiting >= most else {}
        self._crowded |= set(map(address_in, full))
        if unsent >= most_unsent:
            held = queues.full_accounts(self._store, [self._outgoing], most_unsent)
            self._crowded |= set(map(address_in, held))
        far_over = (address_in(name) for name, size in full.items() if size >= most * _FLOOD)
        self.flooded = {*self.flooded, *far_over}
        return {lane: size for lane, size in sizes.items() if share_of(lane) not in full} | full


def _wrong_type(event: Event) -> str | None:
    """Why a stored event could not be read back. Nothing has checked its fields' types so far."""
    try:
        codec.load(codec.dump(event), Event)
    except (TypeError, ValueError, RecursionError) as error:
        # The decoder's errors name the field, but the encoder's do not.
        fields = asdict(event, recurse=False)
        where = "".join(f" in `{name}`" for name in fields if not _fits_json(fields[name]))
        return f"The event {event.id[:100]!r} cannot be stored: {error}{where}"
    return None


def _fits_json(value: object) -> bool:
    try:
        codec.dump(value)
    except (TypeError, ValueError, RecursionError):
        return False
    return True
