"""`chloe status`, `health`, `trace`, `retry`, `doctor` and `manifest`."""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import attrs
import click

from chloe.agent.history import visible
from chloe.channels.base import Diagnosis
from chloe.runtime.inspection import Failure, Status, Trace

from .loading import load_bot, open_bot

_bot = click.argument("bot_name", metavar="MODULE:BOT")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _print(as_json: bool, value: Callable[[], object], lines: Iterator[str]) -> None:
    click.echo(json.dumps(value(), indent=2) if as_json else "\n".join(lines))


def _when(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def _row(label: str, value: object) -> str:
    return f"  {label:<18}{visible(str(value))}"


def _failure(failure: Failure) -> str:
    return f"{failure.reason}: {failure.message}"


@click.command()
@_bot
@_json
def status(bot_name: str, as_json: bool) -> None:
    """Show the backlog, failures, waiting questions and spending."""
    found = open_bot(bot_name).status()
    _print(as_json, lambda: attrs.asdict(found), _status_lines(found))


def _status_lines(found: Status) -> Iterator[str]:
    yield _row("Backlog", f"{found.backlog:,} ({found.running:,} running)")
    yield _row("Unsent replies", f"{found.unsent:,}")
    yield _row("Oldest wait", f"{found.oldest_wait:,.1f} s")
    yield _row("Waiting questions", f"{found.waiting_questions:,}")
    spend = ", ".join(f"{name} ${dollars:,.4f}" for name, dollars in found.spend.items())
    yield _row("Spent in 24 hours", spend or "nothing that has a price")
    yield _row("Failures", f"{found.failures:,}")
    for failure in found.latest_failures:
        yield f"\n  {_when(failure.at)}  {failure.address}  run {failure.run_id}"
        yield f"    {visible(_failure(failure))}"


@click.command()
@_bot
@click.option(
    "--max-wait",
    default=60.0,
    type=click.FloatRange(0),
    show_default=True,
    help="Seconds that work may wait.",
)
def health(bot_name: str, max_wait: float) -> None:
    """Check the store and the workers. Exits with 1 on a problem."""
    if not open_bot(bot_name).healthy(max_wait):
        raise click.ClickException(
            f"The store takes no write, or work has been due for over {max_wait:g} s."
        )
    click.echo("Healthy.")


@click.command()
@_bot
@click.argument("what", default="")
@click.option("--limit", default=10, type=click.IntRange(1, 1000), help="How many. 10 by default.")
@_json
def trace(bot_name: str, what: str, limit: int, as_json: bool) -> None:
    """Show a message's way, or why it got no reply.

    WHAT is a run id, a platform's event id, or an address such as slack:C0123. Without it,
    the latest messages are shown.
    """
    found = open_bot(bot_name).trace(what, limit)
    if not found:
        raise click.ClickException(
            f"Nothing is stored for {what or 'this bot'}. The message never arrived, was turned "
            "away, was of a kind that nothing listens for, or is too old. "
            f"`chloe doctor {bot_name}` counts those."
        )
    lines = (line for each in found for line in _trace_lines(each))
    _print(as_json, lambda: [attrs.asdict(each) for each in found], lines)


def _trace_lines(found: Trace) -> Iterator[str]:
    yield f"{_when(found.at)}  {found.address}  run {found.run_id}"
    copies = f", delivered {found.copies} times" if found.copies > 1 else ""
    yield _row("Stored", f"{found.kind} from {found.person or 'the app'}{copies}")
    if found.steps:
        cost = "unknown" if found.cost is None else f"${found.cost:.4f}"
        yield _row("Turn", f"steps: {found.steps}, cost: {cost}")
    if found.tools:
        yield _row("Tools", ", ".join(found.tools))
    for asked in found.questions:
        state = {True: "approved", False: "denied", None: asked.state}[asked.approved]
        by = f" by {asked.decided_by}" if asked.decided_by else ""
        when = (
            f"at {_when(asked.decided_at)}"
            if asked.decided_at
            else f"until {_when(asked.deadline)}"
        )
        yield _row("Question", f"at {asked.asked_at}: {state}{by} {when}")
    if found.unsent:
        yield _row("Unsent", f"pieces: {found.unsent}, retries: {found.retries}")
    for failure in found.failures:
        yield _row("Failure", _failure(failure))
    yield _row("Outcome", f"{found.outcome}: {found.explanation}") + "\n"


@click.command()
@_bot
@click.argument("run_id", required=False)
@click.option("--all", "everything", is_flag=True, help="Retry every failure that is kept.")
@_json
def retry(bot_name: str, run_id: str | None, everything: bool, as_json: bool) -> None:
    """Put a failed turn or a refused reply back in its queue."""
    if bool(run_id) == everything:
        raise click.UsageError("Give either a run id or --all.")
    count = open_bot(bot_name).retry(run_id)
    if run_id and not count:
        raise click.ClickException(f"Run {run_id} has no failure to retry.")
    _print(as_json, lambda: {"retried": count}, iter([f"Queued again: {count}"]))


@click.command()
@_bot
@_json
def doctor(bot_name: str, as_json: bool) -> None:
    """Check each channel's credentials and setup. Exits with 1 on a problem."""
    found = [each.diagnose() for each in open_bot(bot_name, may_be_new=True).channels.values()]
    lines = (line for each in found for line in _diagnosis_lines(each))
    _print(as_json, lambda: [{**attrs.asdict(each), "ok": each.ok} for each in found], lines)
    if not all(each.ok for each in found):
        raise SystemExit(1)


def _diagnosis_lines(found: Diagnosis) -> Iterator[str]:
    yield f"{found.channel} at {found.path}"
    for finding in found.findings:
        mark = click.style("ok     ", "green") if finding.ok else click.style("PROBLEM", "red")
        yield f"  {mark}  {visible(finding.message)}"
    counted = ", ".join(f"{name} {count:,}" for name, count in sorted(found.counters.items()))
    yield f"  Last 24 hours: {counted or 'nothing'}\n"


@click.command()
@_bot
@click.option("--url", help="Where Slack reaches the app, such as https://bot.example.com.")
@click.option("--channel", "name", help="Which Slack channel, if the Bot has several.")
def manifest(bot_name: str, url: str | None, name: str | None) -> None:
    """Print a Slack app manifest with exactly what the Bot needs."""
    from chloe.channels.slack.channel import SlackChannel

    channels = load_bot(bot_name).channels.values()
    found = [x for x in channels if isinstance(x, SlackChannel) and name in (None, x.name)]
    if not found:
        raise click.ClickException(
            f"{bot_name} has no Slack channel{f' {name!r}' if name else ''}."
        )
    if len(found) > 1:
        raise click.ClickException(f"Name one of {[each.name for each in found]} with --channel.")
    try:
        click.echo(json.dumps(found[0].manifest(url), indent=2))
    except ValueError as error:
        raise click.ClickException(f"{error} Pass --url.") from None
