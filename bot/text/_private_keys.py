"""Private keys, which span lines, may carry a log prefix on each, and may have lost their start or end to a cut."""

from collections.abc import Iterator

from bot.text._patterns import Span, compiled

_BEGIN = r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_END = r"-{4,5} ?END [A-Z0-9 ]{0,20}PRIVATE KEY"
_B64 = r"[A-Za-z0-9+/=]"
_BREAK = r"(?:\s|\\+[rn])"
_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*"
_RUN = rf"(?:{_B64}|\\/){{16,}}"
_BODIES = (
    rf"{_BEGIN}{_BREAK}*((?:{_HEADER}{_BREAK}+)*{_RUN}(?:{_BREAK}+{_RUN})*(?:(?:\n|\\+n){_B64}+(?:$|\n))?)",
    rf"{_BEGIN}{_BREAK}*({_B64}+(?:{_BREAK}+{_B64}+)*){_BREAK}*{_END}",
    rf"({_RUN}(?:{_BREAK}+{_RUN})*(?:{_BREAK}+{_B64}+)*){_BREAK}*{_END}",
    # The short last line of a key whose lines carry a prefix.
    rf"""(?m)(?:^|[ \t"])({_B64}{{4,}})["}}]*\n[^\n]*{_END}""",
)
# A full line of a key, wherever its markers went. Hex digests are as long, but do not mix cases.
_FULL_LINE = rf"""(?m)(?:^|[ \t"])({_B64}{{64}}(?:{_B64}{{6}}|{_B64}{{12}})?)(?:["}}]*$|",)"""
_BARE_BLOCK = rf"{_B64}{{64}}\n[ \t]*{_B64}{{64}}"
SIGN = f"PRIVATE KEY|{_BARE_BLOCK}"


def find(data: bytes) -> Iterator[Span]:
    """The bodies of keys. Their markers stay, since they tell the reader what was there."""
    for body in _BODIES:
        for match in compiled(body).finditer(data):
            start, end = match.span(1)
            yield start, end - data.endswith(b"\n", start, end)
    for match in compiled(_FULL_LINE).finditer(data):
        line = match.group(1)
        if line not in (line.lower(), line.upper()):
            yield match.span(1)
