"""What the bot is doing, and why a message got no reply. No message's text appears here."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from attrs import frozen

from .. import codec
from ..agent.budget import SPENT
from ..agent.questions import Question, Verdict
from ..errors import Unavailable
from ..messages import Handled
from ..store import failures, overview, questions, usage
from ..store.change import Change, Queued, Write
from ..store.failures import Failed
from ..store.overview import Noted
from . import work
from .core import Runtime
from .holdings import role_of
from .inbox import run_id_of

EXPLANATIONS = {
    "queued": "Stored, and waiting for a worker or running now.",
    "sending": "The reply is stored, and the platform has not taken all of it yet.",
    "answered": "Answered, and the platform took the reply.",
    "posted": "The app posted this, and the platform took it.",
    "not_allowed": "The sender is not in allow_from.",
    "not_addressed": "A group message that neither mentions nor answers the agent.",
    "turned_down": "respond_when said no, or raised.",
    "observed": "Only observed: its kind is not in respond_to.",
    "duplicate": "Another copy of this message got the turn.",
    "stacked": "Merged into the turn of the message before it.",
    "over_limit": "The sender, or the channel, is over a limit on messages or dollars.",
    "paused": "The conversation is paused, so it was only kept in history.",
    "cancelled": "Cancelled by a stop, a pause or a newer message.",
    "stopped": "A request to stop the running turn.",
    "silent": "The agent answered with nothing.",
    "waiting": "Waiting for the answer to a question.",
    "failed": "The turn failed.",
    "send_failed": "The platform refused the reply, or never confirmed it.",
    "cleared": "The conversation's history was erased.",
    "decided": "It answered a question.",
    "not_entitled": "The sender may not answer that question.",
    "already_decided": "The question that it answers no longer waits.",
    "wrong_answer": "The answer does not fit the question.",
    "wrong_arguments": "The job's arguments were wrong, and the sender got its usage.",
    "tool_failed": "The tool that was called failed, or was refused.",
    "forgotten": "Its sender was erased with bot.forget.",
}
_WAITING_ROLES = (work.SIDE, work.TURN, work.SEND)


@frozen(kw_only=True)
class Failure:
    run_id: str
    address: str
    at: float
    reason: str
    message: str


@frozen(kw_only=True)
class Status:
    """Waits are in seconds. `spend` is dollars in the last 24 hours, by channel."""

    backlog: int
    unsent: int
    running: int
    oldest_wait: float
    failures: int
    waiting_questions: int
    spend: Mapping[str, float]
    latest_failures: Sequence[Failure]


@frozen(kw_only=True)
class Asked:
    """A question, and who decided it when."""

    id: str
    tool: str | None
    asked_at: str
    state: str
    deadline: float
    decided_by: str | None
    decided_at: float | None
    approved: bool | None


@frozen(kw_only=True)
class Trace:
    """One message's way. `copies` counts its deliveries, and `unsent` its waiting pieces."""

    run_id: str
    address: str
    person: str
    kind: str
    at: float
    copies: int
    outcome: str
    explanation: str
    steps: int
    cost: float | None
    tools: Sequence[str]
    questions: Sequence[Asked]
    unsent: int
    retries: int
    failures: Sequence[Failure]


def status(runtime: Runtime) -> Status:
    store = runtime.store
    pools = [pool for pool in overview.pools(store) if role_of(pool.name) in _WAITING_ROLES]
    unsent = sum(pool.items for pool in pools if role_of(pool.name) == work.SEND)
    kinds = (work.EVENT, work.MESSAGE, work.SCREENED, work.RESUME, work.PIECE)
    now = store.database.now()
    failed, asked = overview.counts(store)
    return Status(
        backlog=sum(pool.items for pool in pools) - unsent,
        unsent=unsent,
        running=sum(pool.running for pool in pools),
        oldest_wait=max(0.0, now - (overview.oldest_item(store, kinds) or now)),
        failures=failed,
        waiting_questions=asked,
        spend={name: dollars for name, (_, dollars) in usage.totals(store, SPENT).items()},
        latest_failures=list(map(_failure, failures.latest(store, 10))),
    )


def healthy(runtime: Runtime, max_wait: float) -> bool:
    store = runtime.store
    try:
        store.commit(Change(writes=[Write("UPDATE chloe.versions SET version = version", ())]))
        mine = [pool for pool in overview.pools(store) if pool.name in runtime.worker.pools]
    except Unavailable:
        return False
    now = store.database.now()
    return all(now - (pool.oldest_due or now) <= max_wait for pool in mine)


def trace(runtime: Runtime, what: str, limit: int) -> list[Trace]:
    found = list(_receipts(runtime, what.strip(), limit))
    items = overview.items_of(runtime.store, [each.run_id for each in found])
    return [_trace(runtime, each, [x for x in items if x.run_id == each.run_id]) for each in found]


def _receipts(runtime: Runtime, what: str, limit: int) -> Iterator[Noted]:
    if not what:
        yield from overview.latest_receipts(runtime.store, limit)
    for run_id in (what.lower(), *(run_id_of(name, what) for name in runtime.hosts)):
        yield from overview.receipt(runtime.store, run_id)
    if ":" in what:
        with suppress(ValueError):  # It may be somebody to whom the channel would not write.
            what = runtime.courier.address(what)
        yield from overview.receipts_under(runtime.store, what, limit)


def _trace(runtime: Runtime, noted: Noted, items: Sequence[Queued]) -> Trace:
    handled = codec.load(noted.handled, Handled) if noted.handled else Handled(outcome="posted")
    failed = failures.of_run(runtime.store, noted.run_id)
    unsent = [item for item in items if item.kind == work.PIECE]
    outcome = handled.outcome if noted.address else "forgotten"
    if any(role_of(item.lane) in (work.SIDE, work.TURN) for item in items):
        outcome = "queued"
    elif any(each.kind == work.PIECE for each in failed) and outcome != "failed":
        outcome = "send_failed"
    elif unsent and outcome in ("answered", "posted"):
        outcome = "sending"
    return Trace(
        run_id=noted.run_id,
        address=noted.address,
        person=noted.person,
        kind=noted.kind,
        at=noted.at,
        copies=noted.copies,
        outcome=outcome,
        explanation=EXPLANATIONS.get(outcome, outcome),
        steps=handled.steps,
        cost=handled.cost,
        tools=handled.tools,
        questions=list(map(_asked, questions.of_run(runtime.store, noted.run_id))),
        unsent=len(unsent),
        retries=sum(item.delays + item.restarts for item in items),
        failures=list(map(_failure, failed)),
    )


def _asked(stored: questions.Stored) -> Asked:
    question = codec.load(stored.question, Question)
    verdict = codec.load(stored.verdict, Verdict) if stored.verdict else None
    return Asked(
        id=question.id,
        tool=question.tool,
        asked_at=stored.asked_at,
        state=stored.state,
        deadline=question.deadline,
        decided_by=verdict.person if verdict else None,
        decided_at=verdict.at if verdict else None,
        approved=bool(verdict.value) if verdict and question.approval else None,
    )


def _failure(failed: Failed) -> Failure:
    return Failure(
        run_id=failed.run_id,
        address=failed.lane.partition(":")[2],
        at=failed.at,
        reason=failed.reason,
        message=failed.message,
    )


def retry(runtime: Runtime, run_id: str | None) -> int:
    store = runtime.store
    if run_id is None:
        found = failures.latest(store, 10**9)
    else:
        found = failures.of_run(store, run_id.strip().lower())
    return failures.retry(store, sorted(found))
