"""What can be said about Markdown without parsing it."""

import re

ZERO_WIDTH = "\u200b"
"""Goes inside a sequence that a platform would act on, where the platform has no escapes."""

# Prose sets curly quotes, dashes and CJK punctuation against an address, with no space between.
_NOT_IN_URL = r"\s<>`\[\]\\\"|*“”«»—…、。「」『』【】《》（），：；！？"
BARE_URL = rf"https?://[^{_NOT_IN_URL}]*[^{_NOT_IN_URL}_~.,:;!?'’]"

LONE_UNDERSCORE = r"(?<![^\W_])_|_(?![^\W_])"
_BLOCK_START = r"(?:[-+=#]|\d+[.)](?!\S))"
_MARKUP = re.compile(
    rf"[\\`*~\[\]<>&|\r]|://|{LONE_UNDERSCORE}|^(?:{_BLOCK_START}|[^\S\n])|[^\S\n]\n|\n\n\n",
    re.MULTILINE,
)
_INLINE = re.compile(rf"({BARE_URL})|[\\`*~\[\]<>&|]|#(?!\w)|{LONE_UNDERSCORE}")
_LINE_START = re.compile(r"^(?:[-+=]|[|:][|: ]*-|\d+[.)](?!\S)|[ \t])", re.MULTILINE)
_SAFE_LINK = re.compile(r"https?://[^/?#]|mailto:.", re.IGNORECASE)


def is_plain(text: str) -> bool:
    """True only if parsing `text` would change nothing, so that the parser can stay unloaded."""
    return _MARKUP.search(text) is None


def is_safe_link(url: str) -> bool:
    """Other schemes run scripts, open apps or mention people."""
    return _SAFE_LINK.match(url) is not None


def escape(text: str) -> str:
    """Makes any text literal inside Markdown. Web addresses stay as they are."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return escape_line_starts(_INLINE.sub(lambda found: found[1] or "\\" + found[0], text))


def escape_line_starts(text: str) -> str:
    """Keeps lines from being read as list items, underlines, table rules or indented code."""
    return _LINE_START.sub(_literal_start, text)


def _literal_start(found: re.Match[str]) -> str:
    return "\xa0" if found[0].isspace() else f"{found[0][:-1]}\\{found[0][-1]}"
