import pytest

import chloe
from chloe.testing import ScriptedModel, call

ROOM = "C0GENERAL"


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def ask(kit, slack, refunds):
    """Has Alice ask for a refund that needs approval, and returns the message with the buttons."""

    def ask(approval=None, order="1", **options):
        agent = chloe.Agent("desk", model=ScriptedModel(call("refund", order=order), "Settled."))

        @agent.tool(approval=approval or chloe.Approval())
        def refund(order: str) -> str:
            """Refund an order."""
            refunds.append(order)
            return "refunded"

        kit.start(agent, slack.channel(**options))
        (prompt,) = [each for each in kit.say("refund", on=slack, chat=ROOM) if each.buttons]
        return prompt

    return ask


def as_it_stands(slack, shown):
    return next(each for each in slack.shown() if each.message_id == shown.message_id)


@pytest.mark.parametrize("at", [None, "slack:C0REFUNDS"])
def test_a_colleague_is_refused_privately_and_the_buttons_stay(kit, slack, ask, refunds, at):
    prompt = ask(chloe.Approval(ask=at))

    (refusal,) = kit.click(prompt, "Approve", sender="U0BOB")

    assert (refusal.only_for, refusal.raw.channel) == ("U0BOB", prompt.raw.channel)
    assert as_it_stands(slack, prompt).buttons == prompt.buttons
    assert refunds == []


@pytest.mark.parametrize("stream", [False, True])
def test_buttons_outlive_a_restart_and_decide_once(kit, slack, ask, refunds, stream):
    prompt = ask(stream=stream, status="is thinking…")
    kit.restart()

    settled, answer = kit.click(prompt, "Approve")
    (second,) = kit.click(prompt, "Deny")

    assert (answer.text, answer.address, refunds) == ("Settled.", prompt.address, ["1"])
    assert (second.only_for, second.text) == ("U0ALICE", chloe.Wording().decided)
    assert settled.buttons == ()
    assert settled.text.startswith(prompt.text)
    assert "Approved by" in settled.text
    assert len(slack.calls("chat.startStream")) == stream
    assert slack.workspace.statuses == {}


@pytest.mark.parametrize("length", [3001, 10_900, 25_000])
def test_a_long_prompt_is_shown_whole_and_its_buttons_clear(kit, slack, ask, refunds, length):
    prompt = ask(order="§" * length)

    kit.click(prompt, "Approve")

    assert sum(each.text.count("§") for each in slack.shown()) == length
    assert not any(each.buttons for each in slack.shown())
    assert (len(refunds), kit.problems) == (1, [])


@pytest.mark.parametrize("at", ["slack:C0REFUNDS", "slack:U0CAROL"])
def test_a_manager_decides_elsewhere(kit, slack, ask, refunds, at):
    prompt = ask(chloe.Approval(ask=at, by=["slack:u0carol"]))

    _, answer = kit.click(prompt, "Approve", sender="U0CAROL")

    assert answer.address.startswith(f"slack:{ROOM}:")
    assert (refunds, as_it_stands(slack, prompt).buttons, kit.problems) == (["1"], (), [])


def test_a_throttled_edit_of_the_prompt_holds_up_no_reply(kit, slack, ask):
    prompt = ask()
    slack.fail_call("chat.update", "ratelimited", "ratelimited")

    assert [each.text for each in kit.click(prompt, "Approve")] == ["Settled."]
    assert kit.advance(1) == []
    kit.restart()
    (settled,) = kit.advance(1)

    assert (settled.buttons, kit.problems) == ((), [])
    assert "Approved by" in settled.text


def test_an_outsider_cannot_press_for_a_member(slack, ask, refunds, tell):
    prompt = ask()
    tell(slack.click(prompt, "Approve", sender="U0BOB", sender_team="T0OTHER"))
    assert (refunds, as_it_stands(slack, prompt).buttons) == ([], prompt.buttons)


@pytest.mark.parametrize("confirm", [False, True])
def test_approval_confirm_adds_slacks_dialog(ask, confirm):
    buttons = ask(approval_confirm=confirm).raw.blocks[-1]["elements"]
    assert ["confirm" in each for each in buttons] == [confirm, confirm]


def test_a_job_takes_a_typed_answer_in_its_thread(kit, slack, echo, tell):
    @echo.job
    def rename(ctx: chloe.ToolContext) -> str:
        return "Renamed to " + ctx.ask("To what?")

    kit.start(echo, slack.channel())
    for start in (slack.message("/rename", chat=ROOM), slack.command("/rename", chat=ROOM)):
        (prompt,) = [each for each in tell(start) if "To what?" in each.text]
        answer = slack.message("Atlas", chat=prompt.address.partition(":")[2], mention=False)

        assert tell(answer)[-1].text == "Renamed to Atlas"
    assert slack.calls("chat.update") == []


def test_many_buttons_with_long_labels_are_taken(kit, slack):
    models = [ScriptedModel(name=f"{'😀' * 40}{number}") for number in range(30)]
    kit.start(chloe.Agent("picky", models=models), slack.channel())

    (menu,) = kit.say("/models", on=slack)

    assert len(menu.buttons) >= 30
