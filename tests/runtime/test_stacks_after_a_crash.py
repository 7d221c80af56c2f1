"""A turn that restarts replays its steps, so it must cover the same messages as before."""

import chloe
from chloe.agent.model import Completion, ToolCall
from chloe.testing import Crash


class Clerk:
    """Calls the tool that each word of the message names."""

    name, prices = "clerk", None

    def complete(self, prompt, write):
        last = prompt.entries[-1]
        if last.role == "tool":
            return Completion(text="Done.")
        return Completion(calls=[ToolCall(id=word, name=word) for word in last.text.split()])


def test_a_stack_holds_although_its_own_question_now_waits(kit, plain):
    agent, keys = chloe.Agent("a", model=Clerk()), []
    agent.tool(name="refund", approval=chloe.Approval())(lambda: "refunded")

    @agent.tool(idempotent=True)
    def ship(ctx: chloe.ToolContext):
        keys.append(ctx.idempotency_key)
        if len(keys) == 1:
            raise Crash

    bot = kit.start(agent, plain.channel(stack_within=2, allow_from=["ann"]))
    plain.say(bot, "refund")
    plain.say(bot, "ship")
    kit.advance(3)
    kit.advance(11)
    assert keys == [keys[0]] * 2


def test_a_turn_that_began_alone_takes_in_no_later_message(kit, plain):
    agent, calls = chloe.Agent("a", model=Clerk()), []
    agent.tool(name="pack")(lambda: calls.append("pack"))

    @agent.tool(idempotent=True)
    def ship():
        calls.append("ship")
        if calls == ["ship"]:
            plain.say(bot, "pack")  # The clock stands still, so this is just within the window.
            raise Crash

    bot = kit.start(agent, plain.channel(stack_within=2, allow_from=["ann"]))
    plain.say(bot, "ship")
    kit.advance(2)
    kit.advance(11)
    assert calls == ["ship", "ship", "pack"]


def test_a_turn_that_took_in_a_copy_of_its_message_can_go_on_later(kit, plain):
    answers = [None, "done"]
    agent = chloe.Agent("a", respond=lambda turn: answers.pop(0).strip())
    bot = kit.start(agent, plain.channel(stack_within=1))
    for _ in range(2):
        plain.say(bot, "hi", key="m1")
    kit.advance(2)
    assert bot.retry() == 1
    kit.advance(2)
    assert (plain.texts[1:], [each.reason for each in kit.problems]) == (["done"], ["turn_failed"])
