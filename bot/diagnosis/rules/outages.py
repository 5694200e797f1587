"""Tells from an error's words whether a remote service failed, and how. A change in Git mends none of these."""

import re
from enum import Enum


class Outage(Enum):
    THROTTLED = "throttled"
    UNTRUSTED = "untrusted"  # the client refuses the server's certificate or host key
    REFUSED = "refused"  # the server refuses the client's credentials, or what they may do
    DOWN = "down"


def _status(codes: str) -> str:
    """Matches an HTTP status only where the words around it say that it is one. A bare 503 may be a line or a port."""
    before = r"\b(status|code|http(/[\d.]+)?|response|returned( error)?)\W{1,3}"
    return rf"{before}({codes})\b(?![.\w-]\w)"


def _not_a_name(words: str) -> str:
    """An app may be called ratelimit or throttler, and errors quote its paths and its resources."""
    return rf"(?<![/.-])({words})(?![\w-]*[/\"])"


# The first match wins: GitHub throttles with a 403, and most clients wrap a refusal in words such as "failed to fetch".
_SIGNS = {
    Outage.THROTTLED: (
        rf"too ?many ?requests|{_not_a_name('rate.?limit|throttl')}|rate exceeded|\bslow ?down\b|{_status('429')}"
    ),
    Outage.UNTRUSTED: r"x509:|certificate verif|SSL certificate problem|host key verification|knownhosts:",
    Outage.REFUSED: (
        r"unauthori[sz]ed|unauthenticated|(authentication|authorization) (is )?(required|failed)|failed to authorize|"
        r"(unable|failed) to authenticate|access denied|\bdenied: |permission denied \(publickey|403 Forbidden|"
        r"(invalid|incorrect) (username|password|credentials|(bearer )?token)|bad credentials|credential not found|"
        r"could not read (username|password)|(provide|getting|no basic auth) credentials|must be logged in|"
        r"ssh: no key found|SSH agent requested|private key is passphrase protected|terminal prompts disabled|"
        r"remote error: tls: (expired|bad|unknown) certificate|"
        rf"token (has|is) expired|expired ?token|invalid_grant|repository not found|{_status('40[137]')}"
    ),
    Outage.DOWN: (
        r"dial (tcp|udp)|connection (re[fs]|timed out|lost|closed)|no such host|no route to host|is unreachable|"
        r"i/o timeout|deadline ?exceeded|Client\.Timeout|request timed out|operation timed out|code = Unavailable|"
        r"handshake (failed|timeout)|TLS handshake|(could not|unable to) (resolve host|connect)|failed to connect|"
        r'server misbehaving|(unexpected|early|":) EOF|broken pipe|remote end hung up|no healthy upstream|'
        r"internal server error|bad gateway|service (temporarily )?unavailable|gateway time-?out|"
        r"failure in name resolution|name or service not known|RPC failed; curl|gnutls|SSL_(connect|read|ERROR)|"
        r"remote error: tls: |does not look like a TLS|HTTP response to HTTPS|http2: |stream error: |proxyconnect|"
        r"unable to handle the request|unable to return a response|etcdserver: (leader|no leader)|"
        rf"{_status('5[0-2][0-9]')}"
    ),
}
_PATTERNS = {outage: re.compile(signs, re.I) for outage, signs in _SIGNS.items()}
_WEBHOOK_DOWN = re.compile(r'failed calling (?:admission )?webhook \\?"([^"\\]{1,253})|conversion webhook for (\S+)')


def classify(message: str) -> Outage | None:
    return next((outage for outage, pattern in _PATTERNS.items() if pattern.search(message)), None)


def webhook_down(message: str) -> tuple[str, str] | None:
    """Names a webhook that the API server could not call, and says what to do. Its words resemble a cluster outage."""
    if not (match := _WEBHOOK_DOWN.search(message)):
        return None
    if match[2]:
        return f"the conversion webhook for {match[2].rstrip(',')}", "Bring that webhook's pods back."
    what = "Renew that webhook's certificate or caBundle" if "x509" in message else "Bring that webhook's pods back"
    return f"admission webhook {match[1]}", f"{what}. If it was uninstalled, delete its webhook configuration."
