"""Running one tool call: checked, approved, recorded, and never run twice by accident."""

from collections.abc import Mapping

from ..errors import Cancelled, ToolError, Unavailable
from ..messages import ToolUse
from ..reporting import describe
from ..text.unicode import well_formed
from . import approving, asking
from .asking import Asker, CallState, Joined
from .context import ToolContext
from .model import ToolCall
from .run import Failure, Run
from .tools import Approval, Tool

LONGEST_RESULT = 100_000
_JOINED = (
    "Pending: this same request is already waiting for a decision, and was not made again. "
    "The person will be told when it is decided."
)
_UNKNOWN = (
    "This call was cut off, and its outcome is unknown: it may or may not have taken effect. "
    "Do not simply repeat it."
)


def run_call(run: Run, tools: Mapping[str, Tool], call: ToolCall, key: str) -> CallState:
    """The call's recorded result. Raises `Waiting` if it needs a person first."""
    run.tools_called.append(call.name)
    state = run.journal.get(key, CallState)
    if state and state.question:
        asking.verdict_of(run, state.question)  # The run may have woken for another call's answer.
    if state is None or state.phase != "done":
        state = _attempt(run, tools.get(call.name), call, key, state)
        run.journal.commit({key: state}, writes=asking.releasing(run, key))
    run.attached += state.files
    if state.guarded:
        run.guarded.append(call.id)
    return state


def _attempt(
    run: Run, tool: Tool | None, call: ToolCall, key: str, state: CallState | None
) -> CallState:
    if state and state.phase == "running" and not (tool and tool.idempotent):
        run.report("tool_outcome_unknown", f"A restart cut {call.name} off. It was not run again.")
        return _failed(_UNKNOWN)
    if state and tool is None:
        raise Failure("tool_removed", f"{call.name} is gone.", run.agent.wording.removed)
    if tool is None:
        return _failed(f"There is no tool called {call.name[:64]!r}.")
    if call.error:
        return _failed(call.error)
    try:
        return _invoke(run, tool, call, key, fresh=state is None)
    except Joined:
        return CallState(phase="done", result=_JOINED)
    except ToolError as error:
        return _failed(run.redact(str(error)), guarded=tool.requires_principal)
    except Unavailable:
        raise
    except Exception as error:
        run.report("tool_failed", f"{tool.name} raised {describe(error)}", error)
        return _failed(f"The tool failed with {type(error).__name__}.")


def _invoke(run: Run, tool: Tool, call: ToolCall, key: str, *, fresh: bool) -> CallState:
    # What was shown to the approver binds, whatever defaults or approval a deploy has changed.
    shown = asking.asked(run, key, approving.NAME)
    arguments = tool.signature.check(call.arguments)
    if shown and shown.arguments != arguments.as_json:
        arguments = tool.signature.check(shown.arguments)
    asker = Asker(key=key, tool=tool.name, arguments=arguments.as_json)
    if fresh and asking.would_join(run, asker):
        raise Joined
    if tool.approval or shown:
        approving.require(run, asker, tool.approval or Approval())
    run.stop_if_cancelled()
    if not tool.idempotent:
        run.before_risk()
    if not run.journal.commit({key: CallState(phase="running")}, cancellable=True):
        raise Cancelled
    run.notify(run.hooks.calling, ToolUse(tool.name, tool.title))
    context = ToolContext(run, asker)
    result = run.redact(as_text(tool.signature.call(context, arguments)))
    if len(result) > LONGEST_RESULT:
        result = f"{result[:LONGEST_RESULT]}\n(Cut off after {LONGEST_RESULT:,} characters.)"
    files = tuple(context.attached)
    return CallState(phase="done", result=result, files=files, guarded=tool.requires_principal)


def _failed(why: str, *, guarded: bool = False) -> CallState:
    return CallState(phase="done", result=well_formed(why), failed=True, guarded=guarded)


def as_text(value: object) -> str:
    if isinstance(value, str):
        return well_formed(value)
    import pydantic_core

    try:
        return pydantic_core.to_json(value, fallback=str, bytes_mode="base64").decode()
    except ValueError:  # The call has had its effect, so it must not look as if it had failed.
        return well_formed(str(value))
