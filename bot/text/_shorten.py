"""Fits a long line into a width by leaving out its least telling parts. What stays is verbatim."""

import re

from bot.text._keywords import Keyword, evidence, keywords_in
from bot.text._patterns import compiled

_CUT = "…"
_METADATA = (
    r"@?t|ts|time(?:stamp|millis)?|@timestamp|datetime|asctime|instant|pid|hostname|v|@version|caller"
    r"|logger(?:_?name|fqcn)?"
    r"|log\.logger|thread(?:_?(?:name|id|priority))?|process\.\w+(?:\.name)?|(?:trace|span|request)[._]?id|level_value"
    r"|ecs\.version|endofbatch"
)
_FIELDS = (
    rf"""(?i)"(?:{_METADATA})": ?(?:"[^"\\]*"|[\w.+-]+|\{{[^{{}}]*\}}), ?"""
    rf"""|^(?:time|ts|t)=(?:"[^"]*"|\S+) | (?:caller|pid|(?:trace|span)_id)=\S+"""
)
_ESCAPED_FRAMES = r"""(?:(?:\\r)?\\n(?:(?:\\t| +)(?:at |\.\.\. |File |/)|#[0-9]+ |    )(?:[^\\"]|\\[^nr])*)+"""
_PART = re.compile(r""".{1,160}?(?:[:;.] |, |,(?=")|\\n|$)|.{1,160} |.{1,160}""", re.S)
_MESSAGE_FIELD = re.compile(r"""\b(?:msg|message|err|error|reason|detail|cause|stderr)"?[:=]""", re.I)
# After a sentence that states a failure, further sentences mostly give advice.
_LATER_SENTENCE = 0.5
# Of a longer line, only the parts at its ends and those around a failure word are weighed.
_WEIGHED = 4_000
_FAILURE_WORD = r"(?i)error|fatal|fail|exception|caused by|denied|refused|cannot|invalid|\bnot\b"


def tidy(text: str) -> str:
    """A structured record without its metadata fields and embedded stack frames; any other line as it is."""
    if len(text) <= 120 or not ('":' in text or "=" in text):
        return text
    data = _ends_and_failures(text).encode(errors="replace")
    if text.startswith(("{", "time=", "ts=", "t=", "level=")):
        data = compiled(_FIELDS).sub(b"", data)
    return str(compiled(_ESCAPED_FRAMES).sub(_CUT.encode(), data).decode(errors="replace"))


def shorten(text: str, width: int, *, keep: str = "") -> str:
    """At most `width` characters of the line, with a mark at each cut.

    `keep` is what the line says, if it is a JSON or logfmt record. The fields that hold it are the last to go.
    """
    if len(text) <= width:
        return text
    parts = _PART.findall(_ends_and_failures(text))
    worth = _worth(parts)
    if keep and keep not in text:
        worth = [value + 5 * _is_quoted(part, keep) for value, part in zip(worth, parts, strict=True)]
    kept: set[int] = set()
    room = width - len(_CUT)
    for at in sorted(range(len(parts)), key=lambda at: -worth[at]):
        cost = len(parts[at]) + len(_CUT) * (1 - (at - 1 in kept) - (at + 1 in kept))
        if cost <= room:
            kept.add(at)
            room -= cost
        elif not kept:
            return str(parts[at][: width - len(_CUT)]) + _CUT
        elif room < width / 4:
            break
    return "".join(part if at in kept else _CUT * (at == 0 or at - 1 in kept) for at, part in enumerate(parts))


def _is_quoted(part: str, text: str) -> bool:
    words = max(re.split(r'["\\]', part), key=len).strip(" ,:.")
    return len(words) >= 8 and " " in words and words in text


def _worth(parts: list[str]) -> list[float]:
    own, seen, sentences = [], set(), 0
    for at, part in enumerate(parts):
        keywords = keywords_in(part)
        score = 0.0 if Keyword.FRAME in keywords else evidence(keywords) + 2.0 * bool(_MESSAGE_FIELD.search(part))
        # Wrapped errors read from the outside in, so a later part wins a tie.
        own.append(score * (0.2 if part in seen else 1) * (1 + 0.3 * at / len(parts)) * _LATER_SENTENCE**sentences)
        seen.add(part)
        sentences += sentences < 2 and part.endswith((". ", "; ")) and max(own[-2:]) >= 3
    own[0] += 2.0
    own[-1] += 2.5 * _LATER_SENTENCE**sentences
    # A message runs on after its failure word, and is often introduced just before it.
    for at in range(1, len(own)):
        own[at] = max(own[at], 0.8 * own[at - 1])
    for at in reversed(range(len(own) - 1)):
        own[at] = max(own[at], 0.55 * own[at + 1])
    return own


def _ends_and_failures(text: str) -> str:
    if len(text) <= 3 * _WEIGHED:
        return text
    middle = text[_WEIGHED:-_WEIGHED].encode(errors="replace")
    pieces, position = [text[:_WEIGHED]], 0
    while len(pieces) <= 8 and (word := compiled(_FAILURE_WORD).search(middle, position)):
        start, position = max(position, word.start() - 150), word.start() + 350
        pieces.append(middle[start:position].decode(errors="ignore"))
    return _CUT.join([*pieces, text[-_WEIGHED:]])
