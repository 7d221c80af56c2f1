"""Sending the pieces that `render` makes."""

import base64
from typing import Any

from ... import outbound
from ...errors import Refused
from ...events import Piece, Sent
from ..base import before_sending
from ..webhook import text_at
from .address import Place
from .client import Client
from .render import as_plain_text, has_buttons, settled

_NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}
_CANNOT_LAY_OUT = ("invalid_blocks", "msg_blocks_too_long", "msg_blocks_too_many", "msg_too_long")
_NOT_INVITED = ("not_in_channel", "channel_not_found")


def send(client: Client, place: Place, piece: Piece) -> Sent:
    if "thread" in piece:
        place = Place(place.workspace, place.channel, piece["thread"])
    if "upload" in piece:
        return _upload(client, place, piece)
    if "finish" in piece:
        return _finish(client, place, piece)
    try:
        return _post(client, place, piece, piece["content"])
    except Refused as refusal:
        if refusal.code in _NOT_INVITED and client.trusts(piece.get("secret") or ""):
            return _answer_command(piece)
        if refusal.code not in _CANNOT_LAY_OUT or has_buttons(piece):
            raise
    return _post(client, place, piece, as_plain_text(piece["content"]))


def settle(client: Client, place: Place, piece: Piece, ts: str, outcome: str) -> None:
    """Puts a question's outcome where its buttons were, unless somebody has deleted it."""
    if not has_buttons(piece):
        return
    try:
        client.call(
            "chat.update", channel=place.channel, ts=ts, **settled(piece["content"], outcome)
        )
    except Refused as refusal:
        if refusal.code != "message_not_found":
            raise


def _post(client: Client, place: Place, piece: Piece, content: dict[str, Any]) -> Sent:
    if piece.get("only_for") and not place.is_member:
        client.call(
            "chat.postEphemeral",
            channel=place.channel,
            thread_ts=place.thread if place.thread and piece["in_thread"] else None,
            user=Place.of(piece["only_for"]).channel,
            **{name: value for name, value in content.items() if name != "mrkdwn"},
        )
        return Sent()
    posted = client.call(
        "chat.postMessage",
        channel=place.channel,
        thread_ts=place.thread or None,
        **content,
        **_NO_PREVIEWS,
    )
    ts, channel = text_at(posted, "ts"), text_at(posted, "channel") or place.channel
    thread = place.thread or ("" if channel.startswith("D") else ts)
    answers_at = Place(place.workspace, channel, thread)
    if piece.get("awaits_typing"):  # Slack says which thread a message answers, and no more.
        ts = thread or ts
    return Sent(ts or None, None if answers_at == place else str(answers_at))


def _answer_command(piece: Piece) -> Sent:
    """A slash command works where the app is not a member, and cannot post."""
    content = piece["content"]
    if "blocks" not in content:
        block = {"type": "markdown", "text": content["markdown_text"]}
        content = {"text": as_plain_text(content)["text"][:500], "blocks": [block]}
    message = {**content, **_NO_PREVIEWS, "response_type": "ephemeral", "replace_original": False}
    answer = outbound.call("POST", piece["secret"], json_body=message)
    answer.raise_if_temporary("Slack's reply address")
    if answer.status != 200:
        raise Refused("Slack's reply address has expired: invite the app to the channel")
    return Sent()


def _finish(client: Client, place: Place, piece: Piece) -> Sent:
    ts = piece["finish"]
    ending = {"chunks": piece.get("chunks"), "blocks": piece.get("footer")}
    try:
        with before_sending():  # A second try is refused, and then rewrites.
            client.call("chat.stopStream", channel=place.channel, ts=ts, **ending)
        complete = "chunks" in piece
    except Refused as refusal:
        complete = False
        if piece.get("chunks") and refusal.code != "message_not_in_streaming_state":
            # It may be the chunks that were refused, and a live stream cannot be rewritten.
            bare: Piece = {name: piece[name] for name in ("finish", "content") if name in piece}
            return _finish(client, place, bare)
    if complete or "content" not in piece:
        return Sent(ts)
    try:
        with before_sending():
            client.call("chat.update", channel=place.channel, ts=ts, **piece["content"])
    except Refused:  # Somebody deleted the message, say.
        return send(client, place, {"content": piece["content"]})
    return Sent(ts)


def _upload(client: Client, place: Place, piece: Piece) -> Sent:
    name, data = piece["upload"], base64.b64decode(piece["data"])
    with before_sending():  # Nobody sees the file until it is shared below.
        slot = client.call("files.getUploadURLExternal", filename=name, length=len(data))
        if not client.trusts(text_at(slot, "upload_url")):
            raise Refused("Slack gave an upload address that is not on its own hosts")
        answer = outbound.call("POST", slot["upload_url"], body=data, timeout=120)
    answer.raise_if_temporary("Slack's file upload")
    if answer.status != 200:
        raise Refused(f"Slack's file upload answered HTTP {answer.status}")
    client.call(
        "files.completeUploadExternal",
        files=[{"id": slot["file_id"], "title": name}],
        thread_ts=place.thread or None,
        **{"channels" if place.is_member else "channel_id": place.channel},
    )
    return Sent()
