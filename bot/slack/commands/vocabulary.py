"""The verbs, and the patterns of `vocabulary.toml` that stand for them. That file says how to add one."""

import tomllib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from importlib.resources import files
from typing import Any

from rapidfuzz import process
from rapidfuzz.distance import OSA


class Verb(StrEnum):
    STATUS = "status"
    WHY = "why"
    IMPACT = "impact"
    CHANGES = "changes"
    RELEASES = "releases"
    WHERE = "where"
    FOLLOW = "follow"
    UNFOLLOW = "unfollow"
    FOLLOWING = "following"
    LOGS = "logs"
    VERSIONS = "versions"
    HISTORY = "history"
    EVENTS = "events"
    BLOCKED = "blocked"
    COMPARE = "compare"
    RETRY = "retry"
    ROLLBACK = "rollback"
    SKIP = "skip"
    RUNBOOK = "runbook"
    TIMELINE = "timeline"
    INCIDENTS = "incidents"
    STATS = "stats"
    DIGEST = "digest"
    SNAPSHOT = "snapshot"
    ACK = "ack"
    UNACK = "unack"
    ASSIGN = "assign"
    NOTE = "note"
    ESCALATE = "escalate"
    CLOSE = "close"
    SNOOZE = "snooze"
    MUTE = "mute"
    UNMUTE = "unmute"
    MUTES = "mutes"
    HELP = "help"


CHANGING = frozenset(
    {Verb.ACK, Verb.UNACK, Verb.ASSIGN, Verb.NOTE, Verb.ESCALATE, Verb.CLOSE, Verb.SNOOZE, Verb.MUTE, Verb.UNMUTE}
)
FOLLOWING = frozenset({Verb.FOLLOW, Verb.UNFOLLOW, Verb.FOLLOWING})

# In a sentence, as in "where is the runbook", these names count only if nothing else fits.
_COMMON_WORDS = frozenset({Verb.WHERE, Verb.FOLLOWING})
_LONGEST_GAP = 6
_TWO_TYPOS_FROM = 8  # letters


class PatternKind(Enum):
    NAME = auto()
    PHRASE = auto()
    HINT = auto()


@dataclass(frozen=True, slots=True)
class Meaning:
    verb: Verb
    arguments: tuple[str, ...] = ()
    impact_first: bool = False
    remark: str = ""
    caveat: str = ""


@dataclass(frozen=True, slots=True)
class Match:
    meaning: Meaning
    kind: PatternKind
    places: tuple[int, ...]  # of the tokens that the pattern names; those in its gaps are left out
    order: int  # of the pattern in the file
    is_command: bool = False  # it is the first word, and no filler follows

    @property
    def rank(self) -> tuple[int, ...]:
        """The lowest wins."""
        if self.kind is PatternKind.HINT:
            return 1, self.order
        if self.kind is PatternKind.NAME and self.meaning.verb in _COMMON_WORDS and not self.is_command:
            return 2, self.places[0]
        return 0, self.places[0], -len(self.places), self.order


@dataclass(frozen=True, slots=True)
class _Part:
    """One word of a pattern, with its alternatives."""

    words: frozenset[str]
    optional: bool


_Pattern = tuple[_Part, ...]


def _pattern(text: str) -> _Pattern:
    return tuple(_Part(frozenset(part.removesuffix("?").split("|")), part.endswith("?")) for part in text.split())


def _patterns(entries: list[dict[str, Any]]) -> Iterator[tuple[Meaning, PatternKind, _Pattern]]:
    for entry in entries:
        verb, *arguments = entry["command"].split()
        extras = {name: entry[name] for name in ("impact_first", "remark", "caveat") if name in entry}
        meaning = Meaning(Verb(verb), tuple(arguments), **extras)
        yield from ((meaning, PatternKind.NAME, _pattern(name)) for name in entry.get("names", "").split())
        yield from ((meaning, PatternKind.PHRASE, _pattern(text)) for text in entry.get("phrases", ()))
        yield from ((meaning, PatternKind.HINT, _pattern(text)) for text in entry.get("hints", ()))


_DATA = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text(encoding="utf-8"))
WORDS = {group: frozenset(words.split()) for group, words in _DATA["words"].items() if isinstance(words, str)}
_REQUESTS = [_pattern(text) for text in _DATA["words"]["requests"]]
# "help" is only a hint, because "help me see the logs" asks for logs.
_PATTERNS = [(Meaning(verb), PatternKind.NAME, _pattern(verb)) for verb in Verb if verb is not Verb.HELP]
_PATTERNS += _patterns(_DATA["meaning"])


def _words_of(*kinds: PatternKind, longest: int = 99) -> frozenset[str]:
    chosen = (pattern for _, kind, pattern in _PATTERNS if kind in kinds and len(pattern) <= longest)
    return frozenset(word for pattern in chosen for part in pattern for word in part.words)


def _by_needed_word() -> dict[str, list[int]]:
    """For each word, the patterns that cannot fit without it or one of its alternatives."""
    index: dict[str, list[int]] = {}
    for order, (_, _, pattern) in enumerate(_PATTERNS):
        needed = (part.words for part in pattern if not part.optional and part.words.isdisjoint(("$", "...")))
        # The part with the fewest common words rules out the most texts.
        for word in min(needed, key=lambda words: len(words & FILLER)):
            index.setdefault(word, []).append(order)
    return index


VERB_NAMES = _words_of(PatternKind.NAME)
HINT_WORDS = _words_of(PatternKind.HINT, longest=1)
RESPELT = frozenset(_DATA["spellings"])
FILLER = WORDS["filler"] | WORDS["greetings"] | WORDS["openers"] | WORDS["dropped"] | WORDS["polite"]
KNOWN = _words_of(*PatternKind).union(*WORDS.values(), RESPELT)
# Of two corrections that are equally near, RapidFuzz takes the first, so the verbs themselves come first.
_CORRECTIONS = [*map(str, Verb), *sorted(VERB_NAMES), *sorted(_words_of(*PatternKind))]
_BY_NEEDED_WORD = _by_needed_word()


def tokens_of(word: str) -> list[str]:
    """A bare word as the patterns spell it: "what's" is two tokens, and "the" is none."""
    if word.startswith("@"):
        return ["@"]
    plain = word.replace("'", "")
    tokens = _DATA["spellings"].get(plain, plain if plain in VERB_NAMES else word.removesuffix("'s")).split()
    return [token for token in tokens if token not in WORDS["dropped"]]


def matches(tokens: Sequence[str]) -> list[Match]:
    """Every pattern that fits somewhere, the best first."""
    found = []
    is_plain = FILLER.isdisjoint(tokens[1:2]) or len(tokens) == 2
    for order in sorted({order for token in tokens for order in _BY_NEEDED_WORD.get(token, ())}):
        meaning, kind, pattern = _PATTERNS[order]
        for at, token in enumerate(tokens):
            if (pattern[0].optional or token in pattern[0].words) and (places := _fit(pattern, tokens, at)):
                found.append(Match(meaning, kind, places, order, is_plain and places == (0,)))
    return sorted(found, key=lambda match: match.rank)


def request_length(tokens: Sequence[str]) -> int:
    """How many of the first tokens make a request, as "can you" does."""
    return max(len(_fit(pattern, tokens, 0) or ()) for pattern in _REQUESTS)


def corrected(token: str, names: Collection[str]) -> str:
    """The vocabulary's word that this is a typo of, else the token itself."""
    if token in KNOWN or token in names or not token.isalpha() or not 3 <= len(token) <= 20:
        return token
    # Typos seldom hit the first letter, while other real words do differ there: "back" is not "ack".
    # Among words of three letters, one other letter makes another word, so those may only swap two.
    choices = [w for w in _CORRECTIONS if w[0] == token[0] and (max(len(w), len(token)) > 3 or set(w) == set(token))]
    best = process.extractOne(token, choices, scorer=OSA.distance, score_cutoff=1 + (len(token) >= _TWO_TYPOS_FROM))
    return best[0] if best else token


def _fit(pattern: _Pattern, tokens: Sequence[str], at: int) -> tuple[int, ...] | None:
    """The places of the pattern's words, if it fits from `at` on."""
    if not pattern:
        return ()
    part, rest = pattern[0], pattern[1:]
    if "$" in part.words:
        return () if FILLER.issuperset(tokens[at:]) else None
    if "..." in part.words:
        # A gap that ends a pattern must hold a word.
        ends = range(at + (not rest), min(at + _LONGEST_GAP, len(tokens)) + 1)
        return next((places for end in ends if (places := _fit(rest, tokens, end)) is not None), None)
    if at < len(tokens) and tokens[at] in part.words and (places := _fit(rest, tokens, at + 1)) is not None:
        return at, *places
    return _fit(rest, tokens, at) if part.optional else None
