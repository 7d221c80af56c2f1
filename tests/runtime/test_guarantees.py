"""Guarantees 2 to 5 and 7, step by step on a manual clock."""

import logging
import sys
from contextlib import contextmanager, nullcontext

import pytest

import chloe
from chloe import OutcomeUnknown, Refused, TryAgain, Unavailable
from chloe.store import schema
from chloe.store.change import Change, Item
from chloe.testing import Crash, ScriptedModel, call
from chloe.testing.slack import FakeSlack
from tests.runtime.plain import ECHO, Plain, reasons, rows

DAY = 86_400
THREE_PIECES = chloe.Agent("long", respond=lambda turn: "one one\ntwo two\nsix six")


def test_an_acknowledged_message_survives_a_restart(kit, plain):
    assert plain.say(kit.start(ECHO, plain.channel()), "hi") == 200
    kit.restart()
    kit.work()
    assert plain.sent == [("c", "re hi")]


def test_a_redelivery_is_recognised_past_a_short_retention(kit, plain):
    kit.start(ECHO, plain.channel(), retention_days=0.01)
    request = plain.request("hi")
    for hours in (0, 24):
        kit.advance(hours * 3600)
        assert kit.handle(request).status == 200
        kit.work()
    assert plain.texts == ["re hi"]


@pytest.mark.parametrize("addressed", [(True, True), (False, True), (True, False)])
def test_copies_of_a_message_get_one_turn_and_an_ignored_copy_does_not_use_it(
    kit, plain, addressed
):
    bot = kit.start(ECHO, plain.channel())
    for each in addressed:
        plain.say(bot, "hi", key="k", private=False, addressed=each)
    kit.work()
    assert plain.texts == ["re hi"]


def crashing(times):
    calls = []

    def respond(turn):
        calls.append(turn.text)
        if turn.text == "poison" and calls.count("poison") <= times:
            raise Crash
        return f"re {turn.text}"

    return chloe.Agent("a", respond=respond), calls


def test_a_crashed_turn_resumes_within_15_seconds_ahead_of_the_next(kit, plain):
    agent, _ = crashing(2)
    bot = kit.start(agent, plain.channel())
    plain.say(bot, "poison")
    plain.say(bot, "next")
    kit.work()
    kit.advance(11)
    assert plain.sent == []
    kit.advance(11)
    assert (plain.texts, kit.problems) == (["re poison", "re next"], [])


def test_three_crashes_set_a_turn_aside_and_it_can_be_retried(kit, plain):
    agent, calls = crashing(3)
    bot = kit.start(agent, plain.channel())
    plain.say(bot, "poison")
    plain.say(bot, "next")
    for _ in range(5):
        kit.advance(11)
    assert calls == ["poison"] * 3 + ["next"]
    assert plain.texts == [agent.wording.failed, "re next"]
    assert reasons(kit.problems) == ["set_aside"]
    assert (bot.retry(kit.problems[0].run_id), bot.retry()) == (1, 0)
    kit.work()
    assert plain.texts[-1] == "re poison"


@pytest.mark.parametrize(("cut_off", "told"), [(2, [chloe.Wording().failed]), (3, [])])
def test_an_apology_that_is_cut_off_is_tried_three_times(kit, plain, monkeypatch, cut_off, told):
    agent, calls = crashing(3)
    channel = plain.channel()
    bot = kit.start(agent, channel)
    crashes, render = [Crash] * cut_off, channel.render

    def render_or_crash(reply):
        if crashes:
            raise crashes.pop()
        return render(reply)

    monkeypatch.setattr(channel, "render", render_or_crash)
    plain.say(bot, "poison")
    for _ in range(7):
        kit.advance(11)
    assert (plain.texts, len(calls), crashes, bot.status().failures) == (told, 3, [], 1)


def crash_on_poison(event):
    if event.text == "poison":
        raise Crash
    return True


def test_a_message_goes_on_without_an_observer_that_keeps_crashing(kit, plain):
    bot = kit.start(ECHO, plain.channel(on_event=crash_on_poison))
    plain.say(bot, "poison")
    plain.say(bot, "next")
    for _ in range(5):
        kit.advance(11)
    assert (plain.texts, reasons(kit.problems)) == (["re poison", "re next"], ["hook_failed"])


@pytest.mark.parametrize(
    ("hook", "kind", "tries"), [("on_event", "other", 3), ("respond_when", "message", 6)]
)
def test_an_event_that_cannot_go_on_is_set_aside_without_its_payload(kit, plain, hook, kind, tries):
    heard = []
    options = {hook: lambda event, *raw: heard.append(event.text) or crash_on_poison(event)}
    bot = kit.start(ECHO, plain.channel(**options))
    plain.say(bot, "poison", kind=kind)
    plain.say(bot, "next")
    for _ in range(8):
        kit.advance(11)
    assert heard == ["poison"] * tries + ["next"]
    assert f"cut off {tries} times" in kit.problems[0].message
    assert (plain.texts, reasons(kit.problems)) == (["re next"], ["set_aside"])
    assert '"raw":null' in rows(bot.store, "failures")[0][-1]


def test_a_press_that_is_cut_off_three_times_still_counts(kit):
    crashes = [Crash] * 3

    def authorize(question, answerer):
        if crashes:
            raise crashes.pop()
        return True

    model = ScriptedModel(call("refund"), "Refunded.")
    agent = chloe.Agent("a", instructions="Help.", model=model, authorize_answer=authorize)

    @agent.tool(approval=chloe.Approval(policy="managers"))
    def refund() -> str:
        """Refunds the order."""
        return "done"

    slack = kit.fake(FakeSlack)
    kit.start(agent, slack.channel())
    prompt = kit.say("Refund it")[-1]
    kit.click(prompt, "Approve")
    for _ in range(4):
        kit.advance(11)
    assert (slack.shown()[-1].text, crashes, kit.problems) == ("Refunded.", [], [])


def test_a_throttled_reply_waits_in_order_and_holds_no_turn_up(kit, plain):
    agent, calls = crashing(0)
    bot = kit.start(agent, plain.channel())
    plain.plan.append(TryAgain("429", after=30))
    for text, chat in (("1", "c"), ("2", "c"), ("3", "other")):
        plain.say(bot, text, chat)
    kit.work()
    kit.advance(29)
    assert (sorted(calls), plain.texts) == (["1", "2", "3"], ["re 3"])
    kit.advance(1)
    assert (plain.texts, kit.problems) == (["re 3", "re 1", "re 2"], [])


def test_retries_back_off_and_end_after_three_days(kit, plain):
    bot = kit.start(ECHO, plain.channel())
    plain.plan.extend([TryAgain("503")] * 100)
    plain.say(bot, "hi")
    for _ in range(40):
        kit.advance(0.5)
    assert 100 - len(plain.plan) == 6
    kit.advance(3 * DAY)
    assert reasons(kit.problems) == ["send_expired"]


@pytest.mark.parametrize("silence", [OutcomeUnknown("timeout"), Crash()])
@pytest.mark.parametrize("times", [1, 2, 9])
def test_a_piece_in_doubt_is_resent_at_most_once_and_the_rest_follow(kit, plain, silence, times):
    bot = kit.start(THREE_PIECES, plain.channel(max_length=10))
    plain.plan.extend([None, *[silence] * min(times, 2)])
    plain.say(bot, "hi")
    for _ in range(times + 2):
        kit.advance(11)
    assert plain.texts == ["one one", "two two", "two two", "six six"]
    assert reasons(kit.problems) == ["send_outcome_unknown"] * min(times, 2)
    assert bot.status().failures == (times > 1)


def test_throttling_does_not_use_up_the_one_resend(kit, plain):
    bot = kit.start(ECHO, plain.channel())
    plain.plan.extend([OutcomeUnknown("timeout"), TryAgain("429"), TryAgain("429")])
    plain.say(bot, "hi")
    for _ in range(5):
        kit.advance(11)
    assert (plain.texts, bot.status().failures) == (["re hi"] * 2, 0)


def test_a_refused_piece_is_reported_kept_and_retried_by_hand(kit, plain):
    bot = kit.start(THREE_PIECES, plain.channel(max_length=10, secrets=["hunter2"]))
    plain.plan.append(Refused("not_in_channel with hunter2"))
    plain.say(bot, "hi")
    kit.work()
    assert plain.texts == ["two two", "six six"]
    [failure] = bot.status().latest_failures
    assert (failure.reason, failure.message) == ("send_refused", "not_in_channel with [redacted]")
    assert "hunter2" not in repr(kit.problems[0].error)
    bot.retry()
    kit.work()
    assert plain.texts[-1] == "one one"


def test_a_worker_that_stalled_past_its_lease_starts_no_send(kit, plain):
    bot = kit.start(ECHO, plain.channel())
    other = chloe.Bot(ECHO, channels=[plain.channel()], store=kit.store, clock=kit.clock)

    @contextmanager
    def stalling(item):
        if item.kind == "piece":
            kit.clock.advance(11)
            other.drain()
        yield

    bot.runtime.wrappers.append(stalling)
    plain.say(bot, "hi")
    kit.work()
    other.close()
    assert plain.texts == ["re hi"]


def test_a_commit_that_was_applied_but_not_confirmed_is_not_applied_again(kit, plain, monkeypatch):
    agent = chloe.Agent("a", model=ScriptedModel(["Looking.", call("look")], "Found."))
    agent.tool(name="look")(lambda: "it")
    bot = kit.start(agent, plain.channel(send_while_working=True, tools=["look"]))
    store, doubted = bot.store, []
    commit = store.commit

    def losing_the_answer(*changes):
        commit(*changes)
        if changes and changes[0].lease and changes[0] not in doubted:
            doubted.append(changes[0])
            raise Unavailable("the connection broke")

    monkeypatch.setattr(store, "commit", losing_the_answer)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    plain.say(bot, "hi")
    kit.work()
    kit.advance(11)
    assert (plain.texts, kit.problems) == (["Looking.", "Found."], [])


def test_a_failed_turn_apologises_without_its_internals(kit, plain, caplog):
    def respond(turn):
        raise RuntimeError("table users, password hunter2")

    bot = kit.start(chloe.Agent("a", respond=respond), plain.channel(secrets=["hunter2"]))
    plain.say(bot, "private words")
    with caplog.at_level(logging.DEBUG):
        kit.work()
    assert plain.texts == [bot.agent.wording.failed]
    assert reasons(kit.problems) == ["turn_failed"]
    assert "table users" in caplog.text
    assert "hunter2" not in caplog.text
    assert "private words" not in caplog.text


def test_work_of_a_newer_release_is_left_for_it(kit, plain):
    bot = kit.start(ECHO, plain.channel())
    bot.store.commit(Change(items=[Item("turn:plain:c", "novel"), Item("turn:new:c", "message")]))
    for _ in range(5):
        kit.advance(400)
    assert len(rows(bot.store, "items")) == 2
    assert [(x.reason, x.channel) for x in kit.problems] == [("work_unclaimed", "new")]


def test_a_post_is_sent_once_for_its_key_and_is_in_the_next_turns_history(kit, plain):
    agent = chloe.Agent("a", respond=lambda turn: "|".join(x.text for x in turn.history))
    bot = kit.start(agent, plain.channel())
    for address in ("plain:c", " Plain:c ", "plain:d"):
        bot.post(address, "Shipped.", key="order-1")
    plain.say(bot, "thanks")
    kit.work()
    assert sorted(plain.sent) == [("c", "Shipped."), ("c", "Shipped."), ("d", "Shipped.")]
    assert [x.role for x in bot.history("plain:c")] == ["assistant", "user", "assistant"]


def test_the_backlog_limit_gives_503_on_its_own_channel_until_there_is_room(kit, plain):
    other = Plain("other")
    bot = kit.start(ECHO, plain.channel(), other.channel(), max_backlog=20)
    assert [plain.say(bot, "hi", f"c{n}") for n in range(22)] == [200] * 20 + [503] * 2
    assert plain.say(bot, f"answer:{'0' * 24}:0") == 503
    assert other.say(bot, "hi") == 200
    kit.work()
    chloe.testing.eventually(lambda: plain.say(bot, "again") == 200)


@pytest.mark.parametrize("role", ["turn", "send"])
def test_one_conversation_cannot_fill_the_backlog(kit, plain, role):
    bot = kit.start(ECHO, plain.channel(), max_backlog=5000)
    bot.store.commit(Change(items=[Item(f"{role}:plain:busy", "void")] * 1000))
    assert (plain.say(bot, "hi", "busy"), plain.say(bot, "hi", "quiet")) == (503, 200)
    assert plain.say(bot, "", "busy", kind="stop") == 200


def test_nothing_is_left_after_the_retention(kit, plain):
    bot = kit.start(ECHO, plain.channel(chat_history=chloe.ChatHistory(days=1)), retention_days=2)
    plain.say(bot, "hi")
    kit.work()
    kit.advance(1.9 * DAY)
    assert len(bot.history("plain:c")) == 2
    kit.advance(0.2 * DAY)
    assert (len(kit.stored()), [each.messages for each in bot.usage()]) == (1, [1])
    kit.advance(400 * DAY)
    assert kit.stored() == []


def test_stacking_merges_one_senders_quick_messages_across_a_restart(kit, plain):
    bot = kit.start(ECHO, plain.channel(stack_within=2))
    for text, sender in (("a", "ann"), ("b", "ann"), ("c", "ben")):
        plain.say(bot, text, sender=sender)
        kit.advance(0.5)
    kit.restart()
    kit.advance(5)
    assert plain.texts == ["re a\n\nb", "re c"]


def test_a_message_does_not_stack_onto_one_that_it_replaced(kit, plain):
    bot = kit.start(ECHO, plain.channel(stack_within=1, replace_in_flight=True))
    for text in ("one", "two"):
        plain.say(bot, text)
        kit.advance(0.3)
    kit.advance(2)
    assert plain.texts == ["re two"]


def test_a_context_that_raises_is_reported_and_loses_nothing(kit, plain):
    bot, errors = kit.start(ECHO, plain.channel()), [OSError("no pool")] * 4

    def context():
        if errors:
            raise errors.pop()
        return nullcontext()

    bot.around_work(context)
    plain.say(bot, "hi")
    for _ in range(5):
        kit.advance(10)
    assert (plain.texts, reasons(kit.problems)) == (["re hi"], ["hook_failed"] * 4)


def test_an_error_hook_that_exits_blocks_nothing(kit, plain):
    bot = kit.start(THREE_PIECES, plain.channel(max_length=10, on_error=sys.exit))
    plain.plan.extend([Refused("no"), TryAgain("429", after="20")])
    plain.say(bot, "hi")
    kit.work()
    kit.advance(19)
    assert plain.texts == []
    kit.advance(1)
    assert plain.texts == ["two two", "six six"]


def test_forgetting_reaches_a_running_turn_and_a_chat_with_no_history(kit, plain):
    def respond(turn):
        kit.bot.forget("plain:ann")
        return "private answer"

    bot = kit.start(chloe.Agent("a", respond=respond), plain.channel())
    plain.plan.append(TryAgain("429", after=60))
    bot.post("plain:dm", "private post")
    plain.say(bot, "private words", "dm")
    kit.work()
    assert "private" not in str([rows(bot.store, table) for table in schema.KEYS])
    kit.advance(61)
    assert (plain.sent, rows(bot.store, "items")) == ([], [])
