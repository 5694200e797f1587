"""Reads what a person typed, a command or a sentence, into a verb and its arguments.

A wrong answer to a question costs a second look, but a wrong ack silences a page. So a verb that changes something is
given only for a plain order. Anything less is a `guess`, which the asker must confirm.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from bot.errors import UserError
from bot.slack.commands import vocabulary
from bot.slack.commands.vocabulary import CHANGING, FILLER, KNOWN, VERB_NAMES, WORDS, Match, PatternKind, Verb
from bot.slack.commands.words import Word, bare, release_in, split

__all__ = ["CHANGING", "Question", "Verb", "bare", "is_addressed", "is_small_talk", "is_thanks", "parse", "said_to"]

LONGEST_TEXT = 2_000
_MATCHED_TOKENS = 40  # The rest of a longer text can only be a reason or a note.
_SMALL_TALK = FILLER | vocabulary.HINT_WORDS | vocabulary.RESPELT | {"thanks", "thank", "thx", "ty", "cheers", "bot"}
_ASKING = frozenset({"who", "whom", "what", "why", "how"})
_FLAGS_WITH_A_VALUE = frozenset({"tail", "since"})
_KUBECTL_FLAGS = _FLAGS_WITH_A_VALUE | {
    "f",
    "follow",
    "p",
    "previous",
    "c",
    "container",
    "n",
    "namespace",
    "timestamps",
}
_BEFORE_A_TIME = frozenset({"for", "until", "in", "at", "tomorrow"})


@dataclass(frozen=True, slots=True)
class Question:
    verb: Verb | None  # None when the text could not be placed, or is only a guess
    words: tuple[str, ...] = ()  # what may be names or arguments, in order
    rest: tuple[str, ...] = ()  # what follows the verb as it was typed, for a time, a reason or a note
    sentence: bool = False  # it has small talk in it, so a word that names nothing is no mistake
    share: bool = False  # asked with `share` in front: answer for the whole channel
    people: tuple[str, ...] = ()  # the ids of those who are mentioned, other than after "cc"
    guess: Verb | None = None  # the changing verb that may have been meant
    declined: bool = False  # it negates a changing verb or asks about one, as "don't close this" does
    impact_first: bool = False
    remark: str = ""  # a sentence for the answer to open with
    caveat: str = ""  # a sentence for the answer to end with, unless a version or a commit is named
    release: str = ""  # that version or commit, once it is known to be no name and has left `words`
    earlier: str = ""  # the version or commit since which changes are asked for


class _Token(NamedTuple):
    text: str
    word: int  # the place of the word that it comes from
    clause: int


def parse(text: str, names: Collection[str] = (), *, clicked: bool = False) -> Question:
    """`names` are those of sets and tenants, which are never typos. A button's words need no confirming."""
    if len(text) > LONGEST_TEXT:
        raise UserError(f"That is longer than the {LONGEST_TEXT:,} characters I read. Ask in a few words.")
    words = _without_copied_people(split(text))
    said = [word.bare for word in words if word.bare]
    if share := len(said) > 1 and said[0] == "share":
        words = words[[word.bare for word in words].index("share") + 1 :]
    people = tuple(word.person for word in words if word.person)
    return replace(_question(words, names, clicked), share=share, people=people)


def is_small_talk(word: str) -> bool:
    return word in _SMALL_TALK


def is_thanks(text: str) -> bool:
    words = set(_bare_words(text))
    return "?" not in text and words <= WORDS["thanks"] | WORDS["around_thanks"] and not words <= WORDS["around_thanks"]


def is_addressed(text: str, bot: str) -> bool:
    """Whether a message that mentions the bot speaks to it, rather than about it."""
    head, tail = _around_mention(text, bot)
    before, after = _bare_words(head[-LONGEST_TEXT:]), _bare_words(tail)
    if is_thanks(f"{head[-LONGEST_TEXT:]} {tail}") or (after and after[0] in WORDS["reporting"] and "?" not in tail):
        return False
    # In "any idea, @stepwatch?" the name stands apart from the sentence, as that of someone who is spoken to.
    if WORDS["greetings"].issuperset(before) or (not after and head.rstrip().endswith((",", "?"))):
        return True
    if before[-1] in WORDS["about"] or (after and after[0] not in VERB_NAMES | WORDS["openers"] | WORDS["greetings"]):
        return False
    question = parse(said_to(text, bot)[:LONGEST_TEXT])
    return bool(question.verb or question.guess)


def said_to(text: str, bot: str) -> str:
    """The part of a message that is the question: what follows the mention, else what leads up to it."""
    head, tail = _around_mention(text, bot)
    return head if _bare_words(head) and WORDS["greetings"].issuperset(_bare_words(tail)) else tail


def _question(words: list[Word], names: Collection[str], clicked: bool) -> Question:
    tokens = _tokens(words)
    texts = [token.text for token in tokens]
    if len(texts) == 2 and "help" in texts and (asked := VERB_NAMES.intersection(texts)):
        return Question(Verb.HELP, tuple(asked))
    if len(texts) == 1 and texts[0] in names and texts[0] not in VERB_NAMES:
        return Question(Verb.VERSIONS, (texts[0],))
    found = exact = vocabulary.matches(texts)
    if not exact or exact[0].kind is PatternKind.HINT:
        found = vocabulary.matches([vocabulary.corrected(token, names) for token in texts])
        # A hint as typed beats a hint by correction.
        found = exact if exact and found[0].kind is PatternKind.HINT else found
    declined, guess = False, None
    for match in found:
        if match.meaning.verb not in CHANGING:
            if guess and match.kind is PatternKind.HINT and not _lead(tokens, guess):
                break
            return _read(words, tokens, match, names)
        lead = _lead(tokens, match)
        if lead and (lead[0] in WORDS["questions"] or not WORDS["negations"].isdisjoint(lead)):
            declined = True
        elif not (declined or guess):
            confirmed = clicked and match.places[0] == 0
            if match in exact and (confirmed or (not lead and _is_plain_order(words, tokens, match, names))):
                return _read(words, tokens, match, names)
            guess = match
    if guess:
        return replace(_read(words, tokens, guess, names), verb=None, guess=guess.meaning.verb)
    return _unplaced([word.bare for word in words if word.bare and not word.person], names, declined)


def _unplaced(said: list[str], names: Collection[str], declined: bool) -> Question:
    kept = tuple(word.removesuffix("'s") for word in said if word not in _SMALL_TALK)
    if WORDS["greetings"].issuperset(said):
        return Question(Verb.HELP)
    verb = None
    if not declined and any(word in names for word in kept):
        verb = Verb.STATUS
    if not declined and any(map(release_in, kept)):
        verb = Verb.WHERE
    return Question(verb, kept, sentence=len(said) > 1 or not kept, declined=declined)


def _lead(tokens: Sequence[_Token], match: Match) -> list[str]:
    """What stands before the match in its clause, apart from politeness."""
    first = match.places[0]
    lead = [token.text for token in tokens[:first] if token.clause == tokens[first].clause]
    while lead and (polite := lead[0] in WORDS["polite"] or vocabulary.request_length(lead)):
        lead = lead[polite:]
    return lead


def _is_plain_order(words: list[Word], tokens: Sequence[_Token], match: Match, names: Collection[str]) -> bool:
    first, last = match.places[0], match.places[-1]
    before = [token.text for token in tokens[:first]]
    after = [token.text for token in tokens[last + 1 :] if token.clause == tokens[last].clause]
    if match.kind is PatternKind.HINT or not (WORDS["conditions"] | WORDS["negations"]).isdisjoint(before):
        return False
    if match.meaning.verb is Verb.NOTE:
        return True  # Whatever follows is the note.
    requested = any(vocabulary.request_length(before[at:]) for at in range(len(before)))
    if not requested and any("?" in word.typed[-3:] for word in words):
        return False
    if not WORDS["conditions"].isdisjoint(after) or not WORDS["statements"].isdisjoint(after[:1]):
        return False
    if match.kind is PatternKind.NAME:
        return _ASKING.isdisjoint(after[:3])  # "escalate to who" is a question without its mark.
    # A phrase must be its whole clause, but for names and a time: "looking at the logs" takes no incident.
    if match.meaning.verb is Verb.SNOOZE:
        after = list(takewhile(lambda token: token not in _BEFORE_A_TIME, [tokens[last].text, *after]))[1:]
    return all(token in WORDS["trailing"] or token in names for token in after)


def _read(words: list[Word], tokens: Sequence[_Token], match: Match, names: Collection[str]) -> Question:
    meaning = match.meaning
    matched = {tokens[place].word for place in match.places}
    start, end = min(matched), max(matched)
    by_name = match.kind is PatternKind.NAME
    is_command = by_name and not any(word.bare for word in words[:start])
    others = [
        word.bare
        for at, word in enumerate(words)
        if word.bare and not word.person and (at not in matched or (not by_name and _names_one(word.bare, names)))
    ]
    if meaning.verb is Verb.LOGS:
        others = _without_kubectl_flags(others, words)
    rest = _rest(words, tokens, match, end)
    question = Question(
        meaning.verb, (), rest, impact_first=meaning.impact_first, remark=meaning.remark, caveat=meaning.caveat
    )
    is_sentence = not is_command or not _SMALL_TALK.isdisjoint(others)
    if meaning.verb not in CHANGING and others and others[0] in KNOWN and others[0] not in names:
        is_sentence = True  # In "status update" or "logs since noon", the second word is no misspelt name.
    if is_command and len(others) == 1:
        # `why it` may well mean a tenant: many are called after countries.
        return replace(question, words=tuple(others), sentence=is_sentence)
    # In `logs acme console` every word is an argument, even one that is a hint elsewhere.
    talk = set() if is_command and FILLER.isdisjoint(others) else _SMALL_TALK | VERB_NAMES
    kept = [word.removesuffix("'s") or word for word in others if word not in talk or _names_one(word, names)]
    return replace(question, words=(*kept, *meaning.arguments), sentence=is_sentence)


def _without_kubectl_flags(others: list[str], words: list[Word]) -> list[str]:
    """People type `logs -f`, `-p` or `--tail 50` out of habit. A flag is no name, even where it is a part of one."""
    kept = list(others)
    for word, following in zip(words, (*words[1:], None), strict=True):
        if not word.typed.startswith("-") or word.bare not in kept or word.bare not in _KUBECTL_FLAGS:
            continue
        place = kept.index(word.bare)
        has_value = word.bare in _FLAGS_WITH_A_VALUE and following and kept[place + 1 : place + 2] == [following.bare]
        kept[place : place + 1 + bool(has_value)] = ["previous"] * (word.bare in ("p", "previous"))
    return kept


def _names_one(word: str, names: Collection[str]) -> bool:
    """A word of the vocabulary may be a tenant too, but in a sentence "it" and "is" are not."""
    return word in names and word not in FILLER


def _rest(words: list[Word], tokens: Sequence[_Token], match: Match, end: int) -> tuple[str, ...]:
    rest = words[end + 1 :]
    if match.meaning.verb is Verb.SNOOZE and words[end].bare in _BEFORE_A_TIME:
        rest = words[end:]
    if match.meaning.verb is Verb.CLOSE:
        while rest and rest[0].bare in ("it", "this", "that", "the", "incident", "please", "pls", ""):
            rest = rest[1:]
        # In "false alarm, close this" the reason comes first.
        earlier = [token for token in tokens if token.clause < tokens[match.places[0]].clause]
        if not rest and not FILLER.issuperset(token.text for token in earlier):
            *reason, last = (word.typed for word in words[: earlier[-1].word + 1])
            return tuple(filter(None, (*reason, last.rstrip(",;:.!"))))
    return tuple(word.typed for word in rest if word.typed)


def _tokens(words: list[Word]) -> list[_Token]:
    tokens, clause = [], 0
    for at, word in enumerate(words):
        tokens += [_Token(text, at, clause) for text in vocabulary.tokens_of(word.bare)]
        clause += word.ends_clause
    return tokens[:_MATCHED_TOKENS]


def _without_copied_people(words: list[Word]) -> list[Word]:
    """People after "cc" or "thanks" are only told; nothing is handed to them."""
    kept: list[Word] = []
    for word in words:
        if not (word.person and kept and kept[-1].bare in ("cc", "fyi", "thanks", "thx")):
            kept.append(word)
    return kept


def _around_mention(text: str, bot: str) -> tuple[str, str]:
    head, *tail = re.split(rf"<@{re.escape(bot)}(?:\|[^<>]*)?>", text, maxsplit=1)
    return head, "".join(tail)


def _bare_words(text: str) -> list[str]:
    return [word.bare for word in split(text[:LONGEST_TEXT]) if word.bare and not word.person]
