"""Secrets that are known by their name: `password=x`, `"token": "x"`, `--api-key x`.

The hard part is what to keep. Error messages have the same form (`cannot read token: permission denied`), and
masking their first word can destroy the very cause that the reader came for.
"""

import re
from collections.abc import Iterator

from bot.text._patterns import MASK, Span, compiled, deferred
from bot.text._references import is_reference

_STRONG = (
    r"pass(?:word|wd|phrase|code)|pwd|[_.-]pw|secret[_-]?key[_-]?base"
    r"|(?:api|access|secret|private|account|signing|encryption|master|licen[cs]e|app|auth|client|shared)[_.-]?key"
)
_WEAK = r"secret|token|credentials?|auth|pass|salt|jwt|session[_-]?id"
_SIGN = r"""(?:\\*["'])?\]?[ \t]*(?:=>|:=|=|:)[ \t]*"""
NAME = (
    rf"(?i:(?:{_STRONG}|{_WEAK})(?:[_-]?(?:[0-9]|hash|value|confirmation|data|b64|base64))?){_SIGN}"
    r"|(?:(?:PASSWORD|SECRET|TOKEN)_[A-Z0-9_]{1,24}|_KEY)="
    rf"""|(?i:(?:--(?:[a-z0-9]+[.-]){{0,4}}| -)(?:{_STRONG}|secret|token|pass))(?: +|["'], ?)"""
)
_VALUE = (
    r"""\\+"(?:[^\\\n]|\\+[^"\\\n]|\\\\\\")*(?:\\+")?|b?"(?:[^"\\\n]|\\.)*"?|b?'(?:[^'\\\n]|\\.|'\\'')*'?"""
    r"""|\[?"[^"\n]*"|[^\s"'](?:[^\s"']|["'][^\s"',;:)\]}])*"""
)

# How far around a name is read to judge it. This bounds the work per name, whatever the line holds.
_NEAR = 80
_PARTS = deferred(rb"""(?P<name> ?[\w.-]+)(?P<quote>\\*["'])?\]?(?P<sign>.*)""", re.S)
_NAME_START = deferred(rb"[\w.-]*")
_IS_STRONG = deferred(_STRONG.encode(), re.I)
_NON_SECRET_NAME = deferred(
    rb"(?:_(?:file|path|dir|name|url|uri|endpoint|id|ttl|length|type|ref|expiry|timeout|enabled|required|policy|arn)"
    rb"|(?:primary|foreign|public|cache|partition|sort|routing|s3|object|idempotency)_key"
    rb"|(?:by|com|sur|first.?|second.?)pass|(?:cancellation|page|next|continuation|continue).?token"
    rb"|(?:existing|pull|tls).?secret|(?:^|-)(?:no|ask|skip|prompt|with|use|reset|show)-[a-z-]+)$",
    re.I,
)
_NO_VALUE = deferred(
    rb"""(?:\\*["'])?(?:(?:true|false|yes|no|null|nil|none|undefined|\*+|<[\w -]+>|\(\w[\w ]*\)|\[filtered\]"""
    rb"""|\$\{[\w:?./#-]+\}|\$\(\w+\)|(?-i:\$[A-Z_]+)|\$[0-9]|\?|%s)(?:$|[\s"'\\,;)\]}]|\.(?:\s|$)))"""
    rb"""|\\*(?:"\\*"|'')|[{\[(](?:\s|$|[\]})]|["'][\w.-]+["']:|\{)|[=:]|[^\w\s]{1,2}(?:\s|$)|(?:map\[|&?\w*\{)\w+:""",
    re.I,
)
_PROSE = deferred(
    rb"(?:a|an|the|no|not|is|was|has|must|should|can|cannot|can't|could|couldn't|does|did|this|that|it|too|to|for|or"
    rb"|and|of|in|on|with|when|if|from|at|are|will|may|please|use|using|unable|failed|failure|error|fatal|warning|invalid"
    rb"|missing|required|requires|empty|unset|unbound|unknown|unexpected|expected|expired|incorrect|wrong|bad|denied"
    rb"|permission|access|forbidden|unauthorized|connection|context|timeout|timed|dial|open|read|get|post|parameter"
    rb"|via|before|after|first|again|succeeded|completed?|done|returned|exited"
    rb"|field|value|string|variable|authentication|secrets?(?= )|flag|option|argument|command|illegal|malformed|eof|ok"
    rb"|\w+(?:Error|Exception))(?:$|[\s:,)]|\.(?:\s|$))",
    re.I,
)
_SENTENCE = deferred(rb"""(?:[A-Z]?[a-z]{1,15}|[A-Z]{2,8}|[0-9]{3}|oauth2|x509|pq)(?::? +[\w"'(/]|: )""")
_PLAIN_NAME = deferred(rb"""(?:\\*["'])?(?:[a-z]{1,15}(?:[/.-][a-z]{1,15})*|[0-9]{1,4}|\W{1,2})(?:$|[\s"'\\,;)])""")
_SYNTAX_TOKEN = deferred(rb"(?:unexpected|unrecognized|expected|near|illegal) $", re.I)
_NEXT_FIELD = deferred(rb"[;&,](?:[A-Za-z_][\w -]{0,30}=|$)|\\n|[,;)\]}]+$")
_ALREADY_MASKED = deferred(re.escape(MASK) + rb"(?:\n|$| [\w.-]{1,40}[=:])")
_PLAIN_WORDS = (b"secret", b"token", b"credential", b"credentials", b"auth")
_TELLING_NAME = deferred(rf"(?:{_STRONG}|{_WEAK}|_key)s?(?![a-z])".encode(), re.I)
_OTHER_SETTING = deferred(rb"[_./-](?:helper|lifetime|methods?|mode|provider|min\w*|max\w*|reset\w*|user(?:name)?)$")
_QUOTES = deferred(rb"""\[?b?(\\{0,7}["'])""")


def find(data: bytes) -> Iterator[Span]:
    """The values of secret names."""
    position = 0
    while name := compiled(NAME).search(data, position):
        start, position = name.span()
        if _ALREADY_MASKED().match(data, position):
            continue
        before = data[max(0, start - _NEAR) : start].rpartition(b"\n")[2]
        after = data[position : position + _NEAR].partition(b"\n")[0]
        if _is_secret(before, name.group(), after) and (value := compiled(_VALUE).match(data, position)):
            start, end = _extent(data, value.span(), before, name.group())
            yield start, end
            position = end


def inside_quotes(data: bytes, span: Span) -> Span:
    """The span without its quotes, so that the text around a mask keeps its form."""
    start, end = span
    if not (opening := _QUOTES().match(data, start, end)):
        return span
    closed = data.endswith(opening[1], opening.end(), end)
    return opening.end(), end - len(opening[1]) * closed


def is_secret_name(name: bytes) -> bool:
    """Whether a setting of this name holds a secret, as `smtp.password` does and `password_timeout` does not."""
    name = name[-_NEAR:]
    non_secret = b"=" in name or _NON_SECRET_NAME().search(name) or _OTHER_SETTING().search(name)
    return not non_secret and bool(_TELLING_NAME().search(name))


def is_placeholder(value: bytes) -> bool:
    """Whether the value is a flag such as `true`, or stands for a secret, as `$TOKEN` and `<password>` do."""
    return bool(_NO_VALUE().match(value))


def is_prose(text: bytes) -> bool:
    """Whether the text starts with a word that carries on a sentence."""
    return bool(_PROSE().match(text))


def _is_secret(before: bytes, found: bytes, after: bytes) -> bool:
    parts = _PARTS().match(found)
    if not parts or not after or _NO_VALUE().match(after):
        return False
    stem = b"" if found.startswith(b" ") else _stem(before)
    name, sign = stem + parts["name"].strip(), parts["sign"].strip()
    before = before[: len(before) - len(stem)]
    if _NON_SECRET_NAME().search(name) or (name.endswith(b"PWD") and after.startswith(b"/")):
        return False
    if sign in (b"", b","):
        return not (after.lstrip(b"\"'").startswith(b"-") or _PROSE().match(after) or after.startswith(b"<"))
    if name.lower() == b"pass" and sign == b":" and not parts["quote"]:
        return False
    if sign != b":":
        spaced = found.endswith(b" ") and not parts["sign"].startswith((b" ", b"=>"))
        return not spaced and (bool(_IS_STRONG().search(name)) or not re.match(rb"[0-9]{1,3}\b", after))
    return _is_secret_after_colon(before, name, after, quoted=bool(parts["quote"]))


def _is_secret_after_colon(before: bytes, name: bytes, after: bytes, *, quoted: bool) -> bool:
    """A colon joins a name to its value, but also the parts of an error message."""
    if _PROSE().match(after) or _SYNTAX_TOKEN().search(before) or before.endswith(b":secretsmanager:"):
        return False
    if quoted and _QUOTES().match(after):
        return True
    if is_reference(before, after, names_a_value=name.lower() not in _PLAIN_WORDS):
        return False
    if _IS_STRONG().search(name):
        return not (before.endswith(b"/") and _SENTENCE().match(after))
    if before.endswith((b"/", b":")) or _SENTENCE().match(after):
        return False
    return not (name.lower() in (b"secret", b"auth", b"credentials") and _PLAIN_NAME().match(after))


def _stem(before: bytes) -> bytes:
    """The part of a name that precedes its telling word: `DB_` in `DB_PASSWORD`."""
    match = _NAME_START().match(before[::-1])
    return match[0][::-1] if match else b""


def _extent(data: bytes, span: Span, before: bytes, found: bytes) -> Span:
    start, end = span
    if _QUOTES().match(data, start, end):
        return inside_quotes(data, span)
    lead = before[: len(before) - len(_stem(before))]
    if found.rstrip().endswith(b":") and len(before) < _NEAR and not lead.strip(b" \t-"):
        # A line of YAML or a header: the value may hold spaces.
        return start, _line_end(data, start)
    if lead.endswith(b"'") and b"'" not in found and (quote := data.find(b"'", start, start + _NEAR)) > 0:
        # A shell traces `PASSWORD=two words` with the quotes around the whole.
        return start, max(quote, start + 1)
    skip = len(MASK) if data.startswith(MASK, start) else 1
    field = _NEXT_FIELD().search(data, start + skip, end) if end - start < 4 * _NEAR else None
    return start, field.start() if field else end


def _line_end(data: bytes, start: int) -> int:
    end = data.find(b"\n", start)
    return len(data) if end < 0 else end
