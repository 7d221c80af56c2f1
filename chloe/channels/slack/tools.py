"""The tools that a turn on Slack gets. Each works with no arguments, on the current message."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ...agent.context import ToolContext
from ...agent.tools import Tool
from ...errors import Refused, SendError, ToolError
from ...events import Event
from ..webhook import objects_at, text_at
from .address import Place, within
from .client import Client
from .markup import words_read_back

if TYPE_CHECKING:
    from .channel import SlackChannel

_PAGE = 100


class SlackTools:
    def __init__(self, channel: "SlackChannel") -> None:
        self._slack_channel = channel
        self._whole_workspace = channel.settings.tool_reach == "workspace"

    def all(self) -> list[Tool]:
        functions = (
            self.slack_read_thread,
            self.slack_list_reactions,
            self.slack_resolve_user,
            self.slack_add_reaction,
        )
        return [Tool.of(function, idempotent=True) for function in functions]

    def slack_read_thread(
        self, ctx: ToolContext, channel: str = "", thread_ts: str = "", cursor: str = ""
    ) -> dict[str, Any]:
        """Read a Slack thread, oldest message first. With no arguments, the current thread.

        If the result has a next_cursor, pass it as cursor to read on.
        """
        with self._slack(ctx) as (client, event):
            channel, thread_ts = self._channel(event, channel), thread_ts or _thread_of(event)
            if thread_ts != _thread_of(event) and self._confined_to_thread(event):
                raise ToolError("Only the current thread can be read.")
            page, cursor = client.thread_page(
                channel, thread_ts, limit=_PAGE, cursor=cursor or None
            )
        hide = self._slack_channel.host.code_hider(within(Place.of(event.chat).workspace, channel))
        messages = [
            {
                "user": text_at(each, "user") or text_at(each, "bot_id"),
                "text": words_read_back(each, hide),
                "ts": text_at(each, "ts"),
            }
            for each in page
        ]
        return {"messages": messages, **({"next_cursor": cursor} if cursor else {})}

    def slack_list_reactions(
        self, ctx: ToolContext, channel: str = "", ts: str = ""
    ) -> dict[str, Any]:
        """List the emoji reactions on a Slack message. With no arguments, the current message."""
        with self._slack(ctx) as (client, event):
            message = self._message(client, event, channel, ts)
            found = client.call("reactions.get", full="true", **message)
        return {
            "reactions": [
                {name: each.get(name) for name in ("name", "count", "users")}
                for each in objects_at(found, "message", "reactions")
            ]
        }

    def slack_resolve_user(self, ctx: ToolContext, user_id: str = "") -> dict[str, str]:
        """Look up the names of a Slack member by id. With no arguments, whoever is writing."""
        with self._slack(ctx) as (client, event):
            user_id = user_id.strip("<@> ").upper() or event.user_id
            if not (self._whole_workspace or _appears(client, event, user_id)):
                raise ToolError("Only people who wrote or are mentioned here can be looked up.")
            user = client.call("users.info", user=user_id).get("user")
        return {
            "id": user_id,
            "name": text_at(user, "name"),
            "real_name": text_at(user, "real_name") or text_at(user, "profile", "real_name"),
            "display_name": text_at(user, "profile", "display_name"),
        }

    def slack_add_reaction(
        self, ctx: ToolContext, name: str, channel: str = "", ts: str = ""
    ) -> dict[str, bool]:
        """Add an emoji reaction, such as "eyes", to a Slack message: by default the current one."""
        with self._slack(ctx) as (client, event):
            message = self._message(client, event, channel, ts)
            try:
                client.call("reactions.add", name=name.strip(": ").lower(), **message)
            except Refused as refusal:
                if refusal.code != "already_reacted":
                    raise
        return {"ok": True}

    @contextmanager
    def _slack(self, ctx: ToolContext) -> Iterator[tuple[Client, Event]]:
        if "channel_id" not in ctx.event.details:
            raise ToolError("This turn did not come from a Slack message.")
        try:
            yield self._slack_channel.client(ctx.event.chat), ctx.event
        except SendError as error:
            raise ToolError(str(error)) from None

    def _channel(self, event: Event, named: str) -> str:
        channel: str = named.strip("<#> ") or event.channel_id
        if channel != event.channel_id and not self._whole_workspace:
            raise ToolError("Only the current conversation can be reached.")
        return channel

    def _confined_to_thread(self, event: Event) -> bool:
        return not (self._whole_workspace or event.private)

    def _message(self, client: Client, event: Event, channel: str, ts: str) -> dict[str, str]:
        channel, ts = self._channel(event, channel), ts or event.ts
        if not ts:
            raise ToolError("There is no current message. Name one with ts.")
        if ts not in (event.ts, event.thread) and self._confined_to_thread(event):
            thread = client.thread(channel, _thread_of(event))
            if not any(each.get("ts") == ts for each in thread):
                raise ToolError("Only messages of the current thread can be reached.")
        return {"channel": channel, "timestamp": ts}


def _thread_of(event: Event) -> str:
    if not (thread := event.thread or event.ts):
        raise ToolError("There is no current thread.")
    return thread


def _appears(client: Client, event: Event, user: str) -> bool:
    if user == event.user_id or f"@{user}" in event.text:
        return True
    return any(
        user == each.get("user")
        or f"<@{user}" in text_at(each, "text")
        or any(user in (r.get("users") or ()) for r in objects_at(each, "reactions"))
        for each in client.thread(event.channel_id, _thread_of(event))
    )
