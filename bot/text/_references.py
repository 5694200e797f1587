"""Recognises what an error says about a secret, in the place where its value could stand.

In `cannot read secret: AccessDeniedException` the word after the colon is the cause, and must stay. A reference is
made of whole words, where a generated secret mixes letters and digits. What could be either is taken for a secret.
"""

import re

from bot.text._patterns import deferred

_TOKEN = deferred(rb"""(?:\\*["'`])?([^\s"'`\\,;)]+)""")
_PARTS = deferred(rb"[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[A-Z]")
_WORD = deferred(
    rb"(?:[a-z]{1,20}|[A-Z]{1,16}|(?:[A-Z]{2,4}|[a-z]{2,})?(?:[A-Z][a-z]+)+)(?:[0-9]{1,3}[a-z]?)?|[0-9]{1,12}"
)
_SEPARATORS = deferred(rb"[/_.:#~-]+")
_ERROR_WORDS = frozenset(
    b"denied invalid expired no not err error exception unauthorized unauthenticated forbidden failed failure missing"
    b" unknown unavailable unrecognized exceeded exhausted timeout throttling revoked bad malformed insufficient"
    b" unsupported mismatch required disabled found".split()
)
_KNOWN_CODE = deferred(
    rb"E(?:NOENT|ACCES|PERM|CONN[A-Z]{4,7}|TIMEDOUT|NOTFOUND|HOSTUNREACH|ISDIR|NOTDIR|ROFS|INVAL|AI_AGAIN|NEEDAUTH)"
    rb"|E?[45][0-2][0-9]|AADSTS[0-9]{5,7}|ORA-[0-9]{5}"
)
_NUMBERED_CODE = deferred(rb"[A-Z]{1,7}-?[0-9]{3,7}")
_VARIABLE = deferred(rb"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
_SECRET_VARIABLE = deferred(rb"(?:^|_)(?:PASSWORD|PASS|SECRET|TOKEN|KEY|CREDENTIALS|URL|DSN)(?:_[A-Z]+)?$")
_FAILURE = deferred(
    rb"(?i)\b(?:fail|err|cannot|can't|could|unable|missing|no\b|not\b|unknown|unresolved|unset|undefined|empty|requir)"
)
# A program that could not get a secret has no value to print.
_NEVER_READ = deferred(
    rb"(?i)\b(?:missing|unset|undefined|unresolved|no such"
    rb"|(?:cannot|can't|n't|not|to|error) (?:get|read|load|fetch|find|access|resolv|obtain|retriev)\w*)(?: \w+){0,2} $"
)


def is_reference(before: bytes, after: bytes, *, names_a_value: bool) -> bool:
    """Whether `after` starts with an error code, a variable's name or a path in a store.

    `names_a_value` says that the name before the colon is one that settings use, such as `password` or `api_token`.
    Only an error may then be speaking of the secret.
    """
    match = _TOKEN().match(after)
    token = match[1].rstrip(b".:") if match else b""
    failed = bool(_FAILURE().search(before))
    if not token or (names_a_value and not failed):
        return False
    if _KNOWN_CODE().fullmatch(token) or token.startswith(b"arn:aws"):
        return True
    if _NUMBERED_CODE().fullmatch(token):
        return after.startswith(token + b": ")
    if not all(_WORD().fullmatch(word) for word in _SEPARATORS().split(token) if word):
        return False
    if _NEVER_READ().search(before):
        return True
    if b"/" in token:
        return not names_a_value or token.count(b"/") > 1
    if _VARIABLE().fullmatch(token) and (_SECRET_VARIABLE().search(token) or (failed and not names_a_value)):
        return True
    words = [part.lower() for part in _PARTS().findall(token)]
    if (len(words) < 2 and not failed) or re.search(rb"[0-9]", token):
        return False
    return not _ERROR_WORDS.isdisjoint(words[-1:] if names_a_value else words)
