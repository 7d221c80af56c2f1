"""A reply as Crisp's messages. Pure."""

from ...agent.wording import Wording
from ...events import Piece, Reply
from ...text.dialects import crisp


def render(reply: Reply, limit: int, wording: Wording) -> list[Piece]:
    texts = crisp.pieces(reply.text, limit)
    pieces: list[Piece] = [{"type": "text", "content": text} for text in texts]
    if reply.buttons:
        choices = [{"value": b.sends, "label": b.label, "selected": False} for b in reply.buttons]
        lead = pieces.pop()["content"] if pieces else wording.choose_one
        content = {"text": lead, "choices": choices}
        pieces.append({"type": "picker", "content": content, "asks": reply.purpose == "question"})
    return [as_note(piece) for piece in pieces] if reply.note else pieces


def settled(content: Piece, outcome: str) -> Piece:
    """An edit cannot change a message's type, so one choice stays, already selected."""
    label = "".join(crisp.pieces(outcome, 1000)[:1])
    return {**content, "choices": [{"value": "settled", "label": label, "selected": True}]}


def as_note(piece: Piece) -> Piece:
    """The same words for operators only. A note has no buttons."""
    text = piece["content"]["text"] if piece["type"] == "picker" else piece["content"]
    return {**piece, "type": "note", "content": text}
