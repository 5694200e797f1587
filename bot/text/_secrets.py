"""Where the secrets are in a text.

Everything here works on UTF-8 bytes, which RE2 reads without a copy, and yields spans rather than edits, so that
one rule cannot destroy the context that another needs. Python's own `re` only ever sees slices of bounded length.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import re2

from bot.text import _commands, _pairs, _private_keys, _urls
from bot.text._patterns import Span, compiled, options

_QUOTED = r"""\\?"(?:[^"\\\n]|\\[^"\n])*\\?"|'[^'\n]*'"""
_ARGUMENT = rf"""{_QUOTED}|[^\s"'-][^\s"']*"""
# The arguments of one command. The count is bounded so that a line full of program names is still read only once.
_ARGUMENTS = r"(?: +[^\s|;&]+){0,16}? +"

# The groups of a match are the secret; a pattern without groups is secret as a whole.
_SHAPES = (
    # URLs and connection strings. `_urls` finds the password before a host.
    r"(?i:https?)://([\w-]{20,})@",
    r"""[\w.-]:([^\s:"']+)@(?:tcp|unix)\(""",
    r"(?i:jdbc:oracle:\w+:|\bsqlplus +(?:-\w+ +)*)\w+/([^\s@]+)@",
    r"""(?i)[?&](?:sig|signature|key|x-amz-signature|x-goog-signature)=([^\s&"'\\]{8,})""",
    r"://hooks\.slack(?:-gov)?\.com/(?:services|workflows|triggers|actions|commands)/([\w/-]+)",
    r"discord(?:app)?\.com/api/webhooks/([\w/-]+)",
    r"(?:\.webhook\.office\.com/webhookb2|outlook\.office\.com/webhook)/([\w/@.-]+)",
    r"(?:hooks\.zapier\.com/hooks/catch|hc-ping\.com)/([\w/-]+)",
    # Headers.
    r"""(?i)\bauthorization\\?["']?[ \t]*(?:=>|[:=])[ \t]*\[?\\?["']?"""
    r"""(?:(?:basic|bearer|token|negotiate|ntlm|apikey|bot|splunk|ssws) +([^\s"'\\,\]\[]+)"""
    r"""|(?:digest|oauth|aws4-hmac-sha256) +([^\n']+)|([\w+/=.~-]{16,}))""",
    r"\b[Bb]earer +([\w.~+/-]{20,}=*|[\w.~+/-]{4,}[0-9][\w.~+/-]{3,}=*)",
    r"""(?i)\bcookie\\?["']?[ \t]*(?:=>|[:=])[ \t]*\[?\\?["']?([\w.-]+=[^\n"'\\]+)""",
    # Commands that take a secret in a short flag.
    rf"\b(?:mysql|mariadb)[\w-]*{_ARGUMENTS}'?-p({_ARGUMENT})",
    r"""['"](?:mysql|mariadb)[\w-]*['"],(?: ?['"][^'"\n]*['"],){0,16}? ?['"]-p([^'"\n]+)""",
    rf"""\bcurl{_ARGUMENTS}(?:-[a-zA-Z]*[uU] *|--(?:proxy-)?user[ =])(?:'[^\s:']*:([^'\n]+)|"?[^\s:]*:([^\s"']+))""",
    rf"\b(?:mongo(?:sh|dump|restore|import|export)?|cqlsh|(?:docker|podman|registry|az|oc|cf) login){_ARGUMENTS}"
    rf"-p +({_ARGUMENT})",
    rf"\bsshpass +-p *({_ARGUMENT})",
    rf"\b(?:redis|valkey)-cli{_ARGUMENTS}-a +({_ARGUMENT})",
    rf"\b(?:sqlcmd|bcp){_ARGUMENTS}-P *({_ARGUMENT})",
    rf"\bldap[a-z]+{_ARGUMENTS}-w +({_ARGUMENT})",
    rf" -(?:(?:src|dest)?(?:store|key)pass +|pass(?:in|out)? +pass:)({_ARGUMENT})",
    r"\bmachine +\S+\s+login +\S+\s+password +(\S+)",
    rf"\b(?:smbclient|rpcclient){_ARGUMENTS}-U *'?[^\s%]+%([^\s']+)",
    r"""\betcdctl\b[^\n|;]{0,120}(?: user add|--user)[ =]+'?[\w.-]+:([^\s']+)""",
    r"""(?i)\bacl setuser(?: +\S+){1,8}? +'?>([^\s']+)""",
    r"""\bbundle config[^\n|;:]{0,120} '?[\w.@-]+:([^\s'/][^\s']*)""",
    # SQL, and other places where a name and its value are not joined by a sign.
    # In lower case "identified by" is also English, so there it needs an account before it.
    rf"(?:\bIDENTIFIED|(?i:(?:\b(?:user|role|to) +(?:if +(?:not +)?exists +)?\S+|@\S+)\s+identified))"
    rf"(?i: +(?:with +\S+ +(?:by|as)|by(?: +password)?)) +({_QUOTED})",
    r"\bIDENTIFIED BY +([\w#$]+)(?:;| [A-Z]|\n|$)",
    r"(?:\bPASSWORD|(?i:\b(?:with|encrypted|login|(?:user|role) +\S+) +password))(?: +|\()[EN]?('(?:[^'\n]|'')*')",
    r"(?i)\bpassword (?:is|was|set to):? +([a-z]*[0-9][^\s,]{3,}|[a-z]{4,}[0-9][^\s,]*)(?:\n|$)",
    r"(?i)<(?:\w+:)?\w*(?:password|secret|token|apikey|secretaccesskey)>([^<\n]+)</",
    r"""(?i)\bname\\?"?: ?\\?"?[\w.-]*(?:password|passwd|_pass|secret|token|_key)\\?"?,?\s+"?value"?: ?"""
    rf"""({_QUOTED}|[^\s,\]}}\[]+)""",
    rf"""(?i)"name\\?":\\?"[\w.-]*(?:password|passwd|_pass|secret|token|_key)\\?",\\?"value\\?":({_QUOTED})""",
    rf"""define\( ?['"]\w*(?:PASSWORD|SECRET|TOKEN|_KEY|_SALT)['"], ?({_QUOTED})""",
    rf"\b(?:set|setenv) +[A-Z_]*(?:PASSWORD|SECRET|TOKEN|_KEY|_SALT) +({_QUOTED}|[a-zA-Z]*[0-9]\S*)",
    # Before 8.2, PHP's stack traces show each call's arguments. The password is the third.
    r"\b(?:(?:PDO|mysqli)->__construct|mysqli_connect|mysqli->real_connect)\('[^'\n]*', '[^'\n]*', '([^'\n]+)'",
    r"""stringData\\?"?: ?(?:\{([^}\n]+)|map\[([^\]\[\n]+))""",
    r"""\bdata\\?":\{([^}\n]+)\},\\?"kind\\?":\\?"Secret\\?\"""",
    # Tokens whose issuers gave them a shape.
    r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|gl(?:pat|dt|rt|ptt|cbt|oas)-[\w.-]{16,}|ATATT[\w=-]{20,})",
    r"\b(?:xox[a-z](?:\.xox[a-z])?|xapp)-[A-Za-z0-9-]{10,}",
    r"\b(?:(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,})",
    r"\b(?:[sr]k_(?:live|test)_|whsec_|npm_|hf_|do[opr]_v1_|shp(?:at|ss|ca|pa)_|lin_api_)[A-Za-z0-9]{16,}\b",
    r"\b(?:sk-(?:proj|ant|svcacct)-|pypi-Ag|dckr_pat_|hv[sbr]\.|glsa_|glc_|sntry[su]_|AGE-SECRET-KEY-1)[\w=+/-]{20,}",
    r"\b(?:sk-[A-Za-z0-9]{32,}|SG\.[\w-]{16,}\.[\w-]{16,}|\w{14}\.atlasv1\.[\w-]{20,})",
    r"[0-9]{8}:(AA[\w-]{30,})",
    r"\beyJ[\w-]{8,}\.[\w-]*(?:\.[\w-]+){0,3}",
    r"(?:\$2[aby]\$[0-9]{2}\$|\$argon2(?:id|i|d)\$|SCRAM-SHA-256\$)[\w./$=,+:]{20,}",
    # A PEM block that was base64-encoded once more, as in a Secret or a kubeconfig.
    r"LS0tLS1CRUdJTi[A-Za-z0-9+/]{20,}=*",
)

# The characters that give a URL or a connection string its form, as they look inside another URL or inside JSON.
_ENCODED = r"(?i:%(?:25){0,2}3[AD])|:\\/\\/"
_ESCAPE = re.compile(rb"%(?:25){0,2}(3[ABDF]|2[6F]|40)|\\/", re.I)

_Finder = Callable[[bytes], Iterator[Span]]


def find(data: bytes, *, decode: bool = True) -> Iterator[Span]:
    """The spans of `data` that look secret, in no order. One pass decides which rules are worth running at all."""
    triggers, finders = _rules()
    for index in triggers.Match(data) or ():
        if decode or finders[index] is not _find_encoded:
            yield from finders[index](data)


def _find_encoded(data: bytes) -> Iterator[Span]:
    """Applies every rule to a decoded copy of the text, and maps the spans back."""
    places: list[int] = []
    shifts = [0]

    def decoded(escape: re.Match[bytes]) -> bytes:
        places.append(escape.start() - shifts[-1])
        shifts.append(shifts[-1] + len(escape[0]) - 1)
        return bytes.fromhex(escape[1].decode()) if escape[1] else b"/"

    for start, end in find(_ESCAPE.sub(decoded, data), decode=False):
        yield start + shifts[bisect_left(places, start)], end + shifts[bisect_left(places, end)]


def _groups(match: Any) -> list[Span]:
    """The secret part of a match: the groups that took part, or all of it when the pattern has none."""
    spans = [match.span(group) for group in range(1, match.re.groups + 1)] or [match.span()]
    return [(start, end) for start, end in spans if start < end]


@cache
def _rules() -> tuple[Any, list[_Finder]]:
    rules = {shape: _shape_finder(shape) for shape in _SHAPES}
    rules |= {_pairs.NAME: _pairs.find, _private_keys.SIGN: _private_keys.find, _urls.START: _urls.find}
    rules |= {pattern: partial(_commands.find_positional, pattern) for pattern in _commands.POSITIONAL}
    rules |= {_commands.READS_STDIN: _commands.find_piped, _ENCODED: _find_encoded}
    triggers = re2.Set.SearchSet(options())
    for pattern in rules:
        triggers.Add(pattern.encode())
    triggers.Compile()
    return triggers, list(rules.values())


def _shape_finder(shape: str) -> _Finder:
    def find_shape(data: bytes) -> Iterator[Span]:
        for match in compiled(shape).finditer(data):
            yield from (_pairs.inside_quotes(data, span) for span in _groups(match))

    return find_shape
