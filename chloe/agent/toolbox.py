"""Which tools a turn has. What is left out here can be neither listed nor called."""

import functools
from collections.abc import Mapping

from ..messages import Incoming, Rules
from . import memory
from .agent import MEMORY_TOOL, Agent
from .context import ToolContext
from .tools import Tool


def tools_for(
    agent: Agent, message: Incoming, rules: Rules, of_channel: Mapping[str, Tool]
) -> dict[str, Tool]:
    own = {n: tool for n, tool in agent.tools.items() if rules.tools is None or n in rules.tools}
    title = agent.wording.making_a_note
    notes = {MEMORY_TOOL: _memory_tool(title)} if memory.is_kept(agent, message) else {}
    denied = {*message.without_tools, *agent.surface(message.channel).deny_tools}
    return {
        name: tool
        for name, tool in {**of_channel, **own, **notes}.items()
        if name not in denied and (message.principal or not tool.requires_principal)
    }


@functools.cache
def _memory_tool(title: str) -> Tool:
    return Tool.of(_write_note, name=MEMORY_TOOL, title=title, idempotent=True)


def _write_note(ctx: ToolContext, notes: str) -> str:
    """Replace your notes about this person, which you will see in later conversations."""
    ctx.replace_notes(notes)
    return "Saved."
