"""Telling a mail's new words from the thread that it quotes.

Quotes are recognised by their shape (dates, addresses, header blocks, `>`), which is the same in
every language. In doubt, words are kept: an agent copes with too much better than with too little.
"""

import re

_MAX_MARKER = 400  # No mail program introduces a quote with a longer line.
_WRAPPED_LINES = 3

_ADDRESS = re.compile(r"\w@[\w-]+\.\w")
_TIME = re.compile(r"(?<![\d.])\d{1,2}[:.h]\d\d(?![\d.])")
_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)|\d{1,2}[/.-]\d{1,2}[/.-]\d\d")
_WROTE = re.compile(
    r"wrote|writes|schrieb|a écrit|escribió|escriure|ha scritto|escreveu|schreef|skrev|kirjoitti"
    r"|napisa[łl]|pisze|napsal|napísal|пишет|писал|пише|yazdı|írta|a scris|έγραψε|menulis|đã viết"
    r"|写道|寫道|書きました|작성|כתב|كتب|เขียนว่า|लिखा",
    re.I,
)
_ENDS_INTRODUCTION = re.compile(r"(?:[:：]|-{3})[\s\u200e\u200f\u202c]*$")
_RULE = re.compile(r"\s*(?:_{10,}|-{10,})\s*")
_TITLED_RULE = re.compile(r"\s*-{2,}[^-].*[^-]-{2,}\s*")
_ORIGINAL = re.compile(
    r"\s*-{2,}\s*(?:original message|reply message|ursprüngliche nachricht|original-?nachricht"
    r"|message d'origine|mensaje original|messaggio originale|mensagem original"
    r"|oorspronkelijk bericht|oprindelig (?:besked|meddelelse)|ursprungligt meddelande"
    r"|opprinnelig melding|alkuperäinen viesti|wiadomość oryginalna|původní (?:zpráva|e-mail)"
    r"|исходное сообщение|原始邮件|元のメッセージ|원본 메시지)\s*-{2,}\s*",
    re.I,
)
_FORWARDED = re.compile(
    r"[\s>]*(?:begin forwarded message:|-{2,}\s*(?:forwarded message|weitergeleitete nachricht"
    r"|message transféré|mensaje reenviado|messaggio inoltrato|mensagem encaminhada"
    r"|doorgestuurd bericht|пересылаемое сообщение))",
    re.I,
)
_LABEL = re.compile(r"[\s*]*([^\W\d][^\d:：*]{0,20}?)\s*[:：](?!//)")
_FROM_LABELS = re.compile(
    r"from|von|de|da|van|fra|från|od|от|від|lähettäjä|feladó|kimden|από|מאת|من|发件人|寄件者|差出人"
    r"|보낸 ?사람",
    re.I,
)
_SUBJECT_LABELS = re.compile(
    r"subject|betreff|objet|asunto|oggetto|assunto|onderwerp|emne|ämne|temat|předmět|тема|aihe"
    r"|tárgy|konu|θέμα|נושא|الموضوع|主题|主旨|件名|제목",
    re.I,
)
_SENT_FROM = re.compile(
    r"(?:sent from|get|envoyé (?:de|depuis|à partir de)|von meinem|gesendet von|enviado d\w+"
    r"|inviato da|verzonden \w+|verstuurd vanaf|sendt fra|skickat från) (?:my |mon |mi |meu |mijn "
    r"|min )?(?:iphone|ipad|android|blackberry|galaxy|samsung|outlook (?:for|für|pour|para)"
    r"|yahoo mail|mail for windows)(?: \w+){0,3}\s*(?:[<(]https?://\S+)?",
    re.I,
)
_SIGNATURE_MARK = "-- "  # RFC 3676, 4.3
_MAX_SIGNATURE_LINES = 10


def new_words(text: str, *, is_reply: bool) -> str:
    """What the sender wrote this time, above, below or between quotes. All of it if nothing is."""
    lines = text.split("\n")
    kept = _without_signature(_unquoted(lines, is_reply))
    return tidy(kept) or tidy(lines)


def tidy(lines: list[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in lines)).strip("\n")


def _unquoted(lines: list[str], is_reply: bool) -> list[str]:
    for at, line in enumerate(lines):
        if len(line) > _MAX_MARKER or not line.strip():
            continue
        if _FORWARDED.match(line):
            return lines  # The person wants it read.
        if _ORIGINAL.fullmatch(line) or _starts_header_block(lines, at):
            return _without_rule(_not_quoted(lines[:at]) if is_reply else lines[:at])
        if (start := _introduction(lines, at)) is not None:
            if _is_quoted(lines[start]):
                return _not_quoted(lines)
            if _quote_follows(lines, at):
                return [*lines[:start], "", *_not_quoted(lines[at + 1 :])]
            # Nothing marks this quote's end. In a first mail, it may be the writer's own story.
            if is_reply or _ADDRESS.search(" ".join(lines[start : at + 1])):
                return lines[:start]
    return _not_quoted(lines) if is_reply else lines


def _introduction(lines: list[str], last: int) -> int | None:
    """Where a line like "On Monday, X wrote:" starts, if one ends at `last`."""
    if not _ENDS_INTRODUCTION.search(lines[last]):
        return None
    for start in range(last, max(last - _WRAPPED_LINES, -1), -1):
        words = " ".join(lines[start : last + 1])
        if not lines[start].strip() or len(words) > _MAX_MARKER:
            break
        if _names_a_mail(words, wrapped=start < last):
            return start
    names_writer = _WROTE.search(lines[last]) or _has_bracketed_address(lines[last])
    return last if names_writer and _quote_follows(lines, last) else None


def _names_a_mail(words: str, *, wrapped: bool) -> bool:
    if not (_DATE.search(words) and _TIME.search(words)):
        return bool(not wrapped and all(sign.search(words) for sign in (_DATE, _WROTE, _ADDRESS)))
    if _WROTE.search(words):
        return not wrapped or bool(_ADDRESS.search(words))
    return _has_bracketed_address(words)


def _has_bracketed_address(words: str) -> bool:
    return bool(re.search(r"<[^<>@]*@[^<>]*>\W*$", words))


def _starts_header_block(lines: list[str], at: int) -> bool:
    """Outlook's way to quote. "From: Paris / To: Rome" has neither an address nor a subject."""
    first = _LABEL.match(lines[at])
    if first is None:
        return False
    block = [line[:_MAX_MARKER] for line in lines[at : at + 7]]
    labels = [found[1] for found in map(_LABEL.match, block) if found]
    if len(labels) < 3 or not _DATE.search(" ".join(block)):
        return False
    has_address = bool(_ADDRESS.search(" ".join(block[:2])))
    if _FROM_LABELS.fullmatch(first[1]):
        return any(map(_SUBJECT_LABELS.fullmatch, labels)) and (has_address or len(labels) > 3)
    # In any other language, it takes a rule above, "Name <address>" and a time.
    ruled = any(map(_is_rule, lines[max(at - 2, 0) : at]))
    return ruled and _has_bracketed_address(block[0]) and bool(_TIME.search(" ".join(block)))


def _is_quoted(line: str) -> bool:
    return line.startswith(">")


def _is_rule(line: str) -> bool:
    return len(line) <= _MAX_MARKER and bool(_RULE.fullmatch(line) or _TITLED_RULE.fullmatch(line))


def _quote_follows(lines: list[str], at: int) -> bool:
    return _is_quoted(next(filter(str.strip, lines[at + 1 : at + 5]), ""))


def _not_quoted(lines: list[str]) -> list[str]:
    return ["" if _is_quoted(line) else line for line in lines]


def _without_rule(lines: list[str]) -> list[str]:
    while lines and (not lines[-1].strip() or _is_rule(lines[-1])):
        lines.pop()
    return lines


def _without_signature(lines: list[str]) -> list[str]:
    written = [at for at, line in enumerate(lines) if line.strip()]
    for at in reversed(written[-_MAX_SIGNATURE_LINES - 1 :]):
        if lines[at] == _SIGNATURE_MARK:
            return lines[:at]
    if written and _SENT_FROM.fullmatch(lines[written[-1]].strip()[:_MAX_MARKER]):
        return lines[: written[-1]]
    return lines
