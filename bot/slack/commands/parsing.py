"""Reads what a person typed: a command, or a sentence with a verb in it. It knows words, not tenants."""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum

from bot.errors import UserError

LONGEST_TEXT = 2_000


class Verb(StrEnum):
    STATUS = "status"
    WHY = "why"
    LOGS = "logs"
    VERSIONS = "versions"
    HISTORY = "history"
    EVENTS = "events"
    BLOCKED = "blocked"
    COMPARE = "compare"
    TIMELINE = "timeline"
    INCIDENTS = "incidents"
    SNAPSHOT = "snapshot"
    ACK = "ack"
    SNOOZE = "snooze"
    MUTE = "mute"
    UNMUTE = "unmute"
    MUTES = "mutes"
    HELP = "help"


CHANGING = frozenset({Verb.ACK, Verb.SNOOZE, Verb.MUTE, Verb.UNMUTE})


@dataclass(frozen=True, slots=True)
class Question:
    verb: Verb | None  # None when no word of it is one
    words: tuple[str, ...] = ()  # what may be names or arguments, in order
    rest: tuple[str, ...] = ()  # everything after the verb as it was typed, for a mute's reason
    sentence: bool = False  # it has small talk in it, so a word that names nothing is no mistake
    share: bool = False  # asked with `share` in front: answer for the whole channel


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_VERBS = {verb.value: verb for verb in Verb} | {
    "log": Verb.LOGS,
    "version": Verb.VERSIONS,
    "event": Verb.EVENTS,
    "diff": Verb.COMPARE,
    "acknowledge": Verb.ACK,
    "unsnooze": Verb.UNMUTE,
    "silence": Verb.MUTE,
    "muted": Verb.MUTES,
}
# These decide only when the sentence has no verb proper: "help me see the logs" asks for logs.
_HINTS = {
    word: verb
    for verb, words in (
        (Verb.BLOCKED, "waiting waits blocking"),
        (Verb.VERSIONS, "serve serves serving"),
        (Verb.WHY, "stuck wrong failed failing broken cause error"),
        (Verb.TIMELINE, "happened postmortem post-mortem"),
        (Verb.STATUS, "progress state going fixed"),
        (Verb.INCIDENTS, "incident"),
        (Verb.HELP, "help commands usage"),
    )
    for word in words.split()
}
_GREETINGS = _set("hey hi hello ok okay so and also please pls")
_POLITE = _GREETINGS | _set("can could would will you kindly just let's lets i i'll")
_THANKS = _set("thanks thank thx ty cheers you nice great good bot job a lot so much ok okay cool got it")
_OPENERS = _POLITE | _set("what what's whats which who who's how show give get tell list")
_ABOUT = _set("from by to with of cc ask asked ping pinged use using via about that as like thanks")
_REPORTING = _set("says said thinks thought shows showed posted reports reported claims told found")
_SMALL_TALK = (_OPENERS | _THANKS | _HINTS.keys()) | _set(
    "me us my our we the an this that these those it its it's is isn't are aren't was were be been being has hasn't "
    "have had do does doesn't did didn't not no of for from in on at to with about by there here now still yet again "
    "up out behind any all some one see look check need want know send post when where or but right current "
    "currently running run rollout rollouts tenant tenants set app step hook job pod pods as "
    "cc fyi find last latest auto-sync investigating checking looking"
)
_TAKING_IT = re.compile(
    r"(?:(?:i'?m|i am) )?(?:on it|looking into (?:it|this))|i'?ll take (?:it|this)|i(?:'?ve)? got this"
)
_TYPOGRAPHY = str.maketrans("‘’“”„«»‐‑‒–−", "''" + '"' * 5 + "-" * 5) | {ord("—"): "--"}
_OPTION = re.compile(r"(?<!\S)--(\w+)=")
_ANGLED = re.compile(r"<([^<>]*)>")
_DRESSING = "\"'`*_~?!.,;:()[]{}<>…"


def parse(text: str) -> Question:
    """`text` is as Slack delivers it: with entities, auto-linked names and a phone's typography."""
    if len(text) > LONGEST_TEXT:
        raise UserError(f"That is longer than the {LONGEST_TEXT:,} characters I read. Ask in a few words.")
    typed = _OPTION.sub(r"\1 ", _plain(text)).split()
    places = [place for place, word in enumerate(typed) if bare(word)]
    share = len(places) > 1 and bare(typed[places[0]]) == "share"
    places = places[share:]
    words = [bare(typed[place]) for place in places]
    if _TAKING_IT.fullmatch(" ".join(word for word in words if word not in _GREETINGS)):
        return Question(Verb.ACK)
    at, verb = _find_verb(words)
    if verb is None:
        return Question(None, tuple(word for word in words if word not in _SMALL_TALK), sentence=len(words) > 1)
    others, rest = words[:at] + words[at + 1 :], tuple(typed[places[at] + 1 :])
    if at == 0 and len(others) == 1:
        # `why it` may well mean a tenant: many are called after countries.
        return Question(verb, tuple(others), rest, others[0] in _SMALL_TALK, share)
    talk = _SMALL_TALK | _VERBS.keys() if at > 0 or not _SMALL_TALK.isdisjoint(others) else _SMALL_TALK
    kept = tuple(word.removesuffix("'s") or word for word in others if word not in talk)
    return Question(verb, kept, rest, at > 0 or len(kept) < len(others), share)


def is_small_talk(word: str) -> bool:
    return word in _SMALL_TALK


def bare(word: str) -> str:
    """Without quotes, pasted formatting, punctuation and an option's dashes. Emoji are no words."""
    if re.fullmatch(r"(?::[\w+-]+:)+", word):
        return ""
    word = word.strip(_DRESSING).lstrip("-").lower()
    return word if word[:1].isalnum() or word[-1:].isalnum() else ""


def is_addressed(text: str, bot: str) -> bool:
    """Whether a message that mentions the bot speaks to it, rather than about it."""
    head, *tail = re.split(rf"<@{re.escape(bot)}(?:\|[^<>]*)?>", text, maxsplit=1)
    before, after = _words(head[-LONGEST_TEXT:]), _words("".join(tail)[:LONGEST_TEXT])
    if (before or after) and _THANKS.issuperset(before + after):
        return False
    if after and after[0] in _REPORTING:
        return False
    if _GREETINGS.issuperset(before):
        return True
    if before[-1] in _ABOUT or (after and after[0] not in _VERBS and after[0] not in _OPENERS):
        return False
    return _find_verb(_words(said_to(text, bot)[:LONGEST_TEXT]))[1] is not None


def said_to(text: str, bot: str) -> str:
    """The part of a message that is the question: what follows the mention, else what leads up to it."""
    head, *tail = re.split(rf"<@{re.escape(bot)}(?:\|[^<>]*)?>", text, maxsplit=1)
    after = "".join(tail)
    return head if _GREETINGS.issuperset(_words(after[:LONGEST_TEXT])) else after


def _find_verb(words: list[str]) -> tuple[int, Verb | None]:
    for at, word in enumerate(words):
        verb = _VERBS.get(word)
        # "Don't mute it" and "who can ack?" must change nothing.
        if verb is None or verb is Verb.HELP or (verb in CHANGING and not _POLITE.issuperset(words[:at])):
            continue
        if word == "version" and words[at + 1 : at + 2] == ["history"]:
            continue
        return (0, Verb.HELP) if words[:at] == ["help"] else (at, verb)
    hinted = (verb for verb in dict.fromkeys(_HINTS.values()) if any(_HINTS.get(word) is verb for word in words))
    if verb := next(hinted, None):
        return next(at for at, word in enumerate(words) if _HINTS.get(word) is verb), verb
    return 0, None


def _words(text: str) -> list[str]:
    return [word for word in map(bare, _plain(text).split()) if word]


def _plain(text: str) -> str:
    # Entities come last, or a typed "<" would be taken for Slack's own.
    text = _ANGLED.sub(_unwrap, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return "".join(char for char in text if unicodedata.category(char) != "Cf")


def _unwrap(match: re.Match[str]) -> str:
    target, _, label = match[1].partition("|")
    return " " if target.startswith(("@", "!")) else label or target
