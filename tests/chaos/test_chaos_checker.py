"""The checker itself, on small records in which one thing is wrong."""

from collections import Counter

import pytest

import chloe

from .checker import GIVEN_UP, OUTCOME_UNKNOWN, SET_ASIDE, STALLED, Acked, Record, Seen, check
from .marks import Mark, manager

HERE = "telegram:1"
UNKNOWN_ONCE = {"unanswered": Counter(telegram=1), "reports": Counter({(OUTCOME_UNKNOWN, HERE): 1})}
APOLOGY = Seen(HERE, chloe.Wording().failed)


def reply(number=1, *, part=0, turn="aaaaaaaa", outcome="done", address=HERE):
    return Seen(address, str(Mark(number, part, turn, outcome)), after=10, before=11)


def refused(label):
    return Seen("slack:C0MANAGERS", chloe.Wording().decided, only_for=manager(1, label))


def verdict(kinds, seen, **more):
    acked = [Acked(number, kind, HERE) for number, kind in enumerate(kinds.split(), 1)]
    return [found.kind for found in check(Record(acked=acked, seen=seen, **more))]


def test_a_reply_is_owed_whole_and_in_its_own_conversation():
    assert verdict("say long", [reply(1), reply(2), reply(2, part=1)]) == []
    assert verdict("say long", [reply(1), reply(2)]) == ["lost"]
    assert verdict("say", [reply(address="telegram:2")]) == ["misdelivered"]


def test_a_turn_may_be_set_aside_only_with_a_report_and_an_apology():
    reports = Counter({(SET_ASIDE, HERE): 1})
    assert verdict("say", [APOLOGY], reports=reports) == []
    assert verdict("say", [], reports=reports) == ["lost"]
    assert verdict("say", [APOLOGY]) == ["lost"]
    assert verdict("say say", [APOLOGY], reports=reports) == ["lost"]


@pytest.mark.parametrize("told", [chloe.Wording().approved_and_done, chloe.Wording().call_refused])
def test_after_an_approval_the_apology_says_how_it_went(told):
    assert verdict("cancel", [Seen(HERE, told)], reports=Counter({(SET_ASIDE, HERE): 1})) == []
    assert verdict("cancel", [Seen(HERE, told)]) == ["lost"]


@pytest.mark.parametrize(("reason", "expected"), [(GIVEN_UP, []), (SET_ASIDE, ["decided twice"])])
def test_a_press_goes_unanswered_only_if_its_refusal_was_given_up(reason, expected):
    prompt = Seen("slack:C0MANAGERS:1.1", "order1")
    reported = {"effects": [(1, "key")], "reports": Counter({(reason, prompt.address): 1})}
    assert verdict("refund", [prompt, reply()], **reported) == expected
    assert verdict("refund", [prompt, reply(), refused("Approve")], **reported) == ["decided twice"]


def test_a_piece_that_was_given_up_excuses_one_loss():
    reports = Counter({(GIVEN_UP, HERE): 1})
    assert verdict("say", [], reports=reports) == []
    assert verdict("say say", [], reports=reports) == ["lost"]


def test_a_stall_excuses_only_a_turn_that_hung():
    reports = Counter({(STALLED, HERE): 1})
    assert verdict("ponder", [APOLOGY], reports=reports) == []
    assert verdict("ponder", [], reports=reports) == ["lost"]
    assert verdict("say", [APOLOGY], reports=reports) == ["lost"]


def test_one_apology_covers_a_stack_but_not_a_later_loss():
    acked = [Acked(number, "say", HERE, stacks=True) for number in (1, 2, 3, 4)]
    record = Record(acked=acked, seen=[APOLOGY, reply(3)], reports=Counter({(SET_ASIDE, HERE): 1}))
    assert [found.detail[:14] for found in check(record)] == ["Acked(number=4"]


def test_only_a_turn_that_waited_may_be_passed():
    second_first = [reply(2, turn="bbbbbbbb"), reply(1)]
    assert verdict("say say", second_first) == ["out of order"]
    assert verdict("long", [reply(part=1), reply()]) == ["out of order"]
    assert verdict("cancel say", second_first, effects=[(1, "key")]) == []


def test_nothing_excuses_a_second_turn():
    assert verdict("say", [reply(), reply(turn="bbbbbbbb")], **UNKNOWN_ONCE) == ["answered twice"]


@pytest.mark.parametrize(
    ("copies", "changes", "expected"),
    [
        (2, {}, []),
        (2, {"unanswered": Counter(), "outages": [(10.5, 12)]}, []),
        (2, {"unanswered": Counter(slack=1), "outages": [(5, 9)]}, ["resent without cause"]),
        (2, {"reports": Counter()}, ["resent unreported"]),
        (3, {}, ["resent twice"]),
    ],
)
def test_a_piece_may_be_resent_once_for_a_reason_and_with_a_report(copies, changes, expected):
    assert verdict("say", [reply()] * copies, **UNKNOWN_ONCE | changes) == expected


@pytest.mark.parametrize(
    ("tool", "keys", "outcome", "expected"),
    [
        ("charge", "a", "done", []),
        ("charge", "a", "unknown", []),
        ("charge", "aa", "done", ["tool ran twice"]),
        ("charge", "", "done", ["wrong outcome"]),
        ("lookup", "aa", "done", []),
        ("lookup", "ab", "done", ["tool ran twice"]),
        ("lookup", "a", "unknown", ["wrong outcome"]),
        ("cancel", "a", "denied", ["wrong outcome"]),
    ],
)
def test_a_tool_acts_once_and_the_reply_tells_the_truth(tool, keys, outcome, expected):
    assert verdict(tool, [reply(outcome=outcome)], effects=[(1, key) for key in keys]) == expected


def test_of_two_managers_exactly_the_loser_is_refused():
    denied = reply(outcome="denied")
    assert verdict("refund", [denied, refused("Approve")]) == []
    assert verdict("refund", [denied]) == ["decided twice"]
    assert verdict("refund", [denied, refused("Deny")]) == ["decided twice"]
