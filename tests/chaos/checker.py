"""Judges a run from the outside: what was acknowledged, and what the fakes received.

It never looks into the store or a log. The ledger is a fake too: the service that the tools act
on, and that `on_error` reports to.
"""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from attrs import define, field

import chloe

from . import marks

OUTCOME_UNKNOWN = "send_outcome_unknown"
GIVEN_UP = "a piece was in doubt twice"
SET_ASIDE, STALLED = "set_aside", "stalled"
_WORDS = chloe.Wording()
APOLOGIES = (_WORDS.failed, _WORDS.maybe_done, _WORDS.approved_and_done, _WORDS.call_refused)
"""Which one a person gets depends on what the turn had done."""


class Acked(NamedTuple):
    number: int
    kind: str
    address: str
    pushed: bool = True
    """False where the caller fetches each reply, in any order and as often as it likes."""
    stacks: bool = False
    """Whether it may share a turn with the message before it."""


class Seen(NamedTuple):
    """A message that appeared on a platform at some time between `after` and `before`."""

    address: str
    text: str
    after: float = 0.0
    before: float = 0.0
    only_for: str | None = None


class Violation(NamedTuple):
    kind: str
    detail: str


@define(kw_only=True)
class Record:
    acked: list = field(factory=list)
    """Within a conversation, each was acknowledged before the next was first sent."""
    seen: list = field(factory=list)
    """Within a conversation, in the order in which the platform took them."""
    effects: list = field(factory=list)
    """The message's number and the idempotency key, for each time that a tool acted."""
    reports: Counter = field(factory=Counter)
    """By reason and address."""
    unanswered: Counter = field(factory=Counter)
    """By channel, the posts that a platform took without saying so."""
    outages: list = field(factory=list)
    """The start and end of each time that a process or the store was made to fail."""


def check(record):
    copies = defaultdict(list)
    for position, seen in enumerate(record.seen):
        for mark in marks.marks_in(seen.text):
            copies[mark.number, mark.part].append((position, mark, seen))
    checks = (_lost, _strays, _order, _second_turns, _resends, _effects, _decisions)
    return [violation for each in checks for violation in each(record, dict(copies))]


def missing(record):
    """The acknowledged messages whose replies have not wholly arrived, and are still owed."""
    arrived = {mark[:2] for seen in record.seen for mark in marks.marks_in(seen.text)}
    return _owed(record, arrived)


def _owed(record, arrived):
    """A turn that crashed three times, or that hung, is given up with a report and an apology."""
    excuses = Counter(x.address for x in record.seen if any(_says(x, each) for each in APOLOGIES))
    reports = Counter(at for why, at in record.reports.elements() if why == SET_ASIDE)
    stalls = Counter(at for why, at in record.reports.elements() if why == STALLED)
    hung = Counter(message.address for message in record.acked if message.kind in marks.HUNG)
    excuses &= reports + (stalls & hung)
    # Guarantee 5: a piece that is cut off twice is reported, and not sent a third time.
    excuses += Counter(at for why, at in record.reports.elements() if why == GIVEN_UP)
    follows_a_loss = {}
    for message in record.acked:
        at = message.address
        lost = any((message.number, part) not in arrived for part in marks.parts_of(message.kind))
        if lost and not (message.stacks and follows_a_loss.get(at)):
            excuses[at] -= 1
        if lost and excuses[at] < 0:
            yield message
        follows_a_loss[at] = lost


def _says(seen, sentence):
    return sentence in " ".join(seen.text.split())


def _lost(record, copies):
    for message in _owed(record, copies):
        yield Violation("lost", f"{message} was acknowledged and not answered")


def _strays(record, copies):
    addresses = {message.number: message.address for message in record.acked}
    for found in copies.values():
        for _, mark, seen in found:
            if seen.address != addresses.get(mark.number):
                yield Violation("misdelivered", f"{mark} appeared in {seen.address}")


def _order(record, copies):
    """By first copies. A turn that waits for an answer rightly lets later ones pass it."""
    asking = [copies.get((m.number, 0), ()) for m in record.acked if m.kind in marks.APPROVED]
    waited = {mark.turn for found in asking for _, mark, _ in found}
    firsts = defaultdict(list)
    for message in record.acked:
        for part in marks.parts_of(message.kind):
            for position, mark, _ in copies.get((message.number, part), ())[:1]:
                if message.pushed and mark.turn not in waited:
                    firsts[message.address].append((position, mark))
    for address, found in firsts.items():
        for (position, mark), (next_position, next_mark) in pairwise(found):
            if next_position < position:
                yield Violation("out of order", f"{next_mark} came before {mark} in {address}")


def _second_turns(record, copies):
    turns = defaultdict(set)
    for (number, part), found in copies.items():
        turns[number, part == marks.WORKING].update(mark.turn for _, mark, _ in found)
    for (number, _), each in turns.items():
        if len(each) > 1:
            yield Violation("answered twice", f"{number} got replies from turns {sorted(each)}")


def _resends(record, copies):
    """Guarantee 5: once more at most, only when the outcome was unknown, and with a report."""
    pieces = defaultdict(list)
    fetched = {message.address for message in record.acked if not message.pushed}
    for seen in record.seen:
        names = tuple(marks.marks_in(seen.text)) or marks.order_in(seen.text)
        if names and seen.address not in fetched:
            pieces[names].append(seen)
    unanswered, reports = record.unanswered.copy(), record.reports.copy()
    for names, (first, *again) in pieces.items():
        if len(again) > 1:
            yield Violation("resent twice", f"{names} appeared {1 + len(again)} times")
        if not again:
            continue
        channel = first.address.partition(":")[0]
        if not any(start < first.before and first.after < end for start, end in record.outages):
            unanswered[channel] -= 1
            if unanswered[channel] < 0:
                yield Violation("resent without cause", f"{names} in {first.address}")
        # A prompt is reported under its chat, and shown as the thread that it began.
        at = first.address.rpartition(":")[0]
        at = at if (OUTCOME_UNKNOWN, at) in reports else first.address
        reports[OUTCOME_UNKNOWN, at] -= 1
        if reports[OUTCOME_UNKNOWN, at] < 0:
            yield Violation("resent unreported", f"{names} in {first.address}")


def _outcome(copies, number):
    return next((mark.outcome for _, mark, _ in copies.get((number, 0), ())), None)


def _effects(record, copies):
    keys = defaultdict(list)
    for number, key in record.effects:
        keys[number].append(key)
    for message in record.acked:
        used, outcome = keys[message.number], _outcome(copies, message.number)
        if message.kind not in marks.TOOLS:
            continue
        if len(set(used) if message.kind == "lookup" else used) > 1:
            yield Violation("tool ran twice", f"{message} acted with the keys {used}")
        true = {
            None: True,
            "done": bool(used),
            "denied": not used and message.kind in marks.APPROVED,
            "unknown": message.kind != "lookup",
        }
        if not true.get(outcome):
            yield Violation("wrong outcome", f"{message} acted {len(used)} times, and is {outcome}")


def _decisions(record, copies):
    """Two managers raced. The loser, alone, is told so, and the winner's choice holds."""
    told = {seen.only_for for seen in record.seen if _says(seen, _WORDS.decided)}
    # The refusal is a piece in the prompt's thread, and guarantee 5 holds for it as for any.
    threads = {at for why, at in record.reports if why == GIVEN_UP}
    given_up = {marks.order_in(seen.text) for seen in record.seen if seen.address in threads}
    for message in record.acked:
        if message.kind == "refund" and (outcome := _outcome(copies, message.number)):
            losers = [x for x in ("Approve", "Deny") if marks.manager(message.number, x) in told]
            is_excused = not losers and message.number in given_up
            if losers != ["Approve" if outcome == "denied" else "Deny"] and not is_excused:
                yield Violation("decided twice", f"{message} is {outcome}; refused: {losers}")
