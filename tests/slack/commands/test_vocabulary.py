"""Sentences get their meaning, and only a plain order changes anything."""

import csv
from pathlib import Path

import pytest

from bot.slack.commands import vocabulary
from bot.slack.commands.parsing import CHANGING, Verb, is_addressed, parse

NAMES = {"acme", "globex", "hooli", "internal", "oc-shop", "sites", "tenant-a", "tenant-b", "tenant-c", "tenant-d"}
with (Path(__file__).parents[2] / "fixtures" / "phrasings.tsv").open(encoding="utf-8") as file:
    PHRASINGS = [tuple(row.values()) for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]


def read(text):
    return parse(text.replace("@colleague", "<@U0SUPPORT>"), NAMES)


@pytest.mark.parametrize(("text", "means"), PHRASINGS)
def test_a_sentence_gets_its_meaning(text, means):
    question, (verbs, *arguments) = read(text), means.split()
    if verbs == "(talk)":
        assert not is_addressed(f"<@UBOT> {text}", "UBOT")
    elif verbs == "confirm":
        assert (question.verb, question.guess) == (None, arguments[0])
    elif verbs == "nothing":
        assert (question.verb in CHANGING, question.guess) == (False, None)
    else:
        assert question.verb in verbs.split("|")
        assert set(arguments) <= set(question.words)
        assert question.people == (("U0SUPPORT",) if verbs == "assign" else ())


def test_every_pattern_is_found_by_each_of_its_words():
    for order, (_, _, pattern) in enumerate(vocabulary._PATTERNS):
        needed = [sorted(part.words) for part in pattern if not part.optional and "$" not in part.words]
        for turn in range(max(map(len, needed))):
            tokens = [words[turn % len(words)] for words in needed]
            assert order in {match.order for match in vocabulary.matches(tokens)}, tokens


@pytest.mark.parametrize(
    "text",
    [
        *("ack?", "close?", "can I close this?", "can we snooze it", "shall I escalate", "resolved?", "mine?"),
        *("clsoe", "asign @colleague", "escalte", "snooz", "mutte acme 2h", "false alarm", "resolved"),
        *("close it if it passes", "if it fails again, escalate", "when it is fixed, close it", "ack later"),
        *("maybe snooze this", "we should close this", "I will close this tomorrow", "do not, ever, close this"),
        *("don't ack", "please don't close this", "never snooze this", "no, don't assign it to @colleague"),
        *("snooze is broken", "ack does not work", "close was a mistake", "close to done", "the pool is close to full"),
        *("looking at the logs", "looking for the commit", "looking good", "checking in", "mine is failing too"),
        *("not mine", "quiet today", "is @colleague on it?", "@colleague can you take this?", "the DBA is on it"),
        *("I got it wrong", "who is taking this", "@colleague is not taking over", "how do I snooze", "help close"),
        *("gimme", "give me 5 min", "acked by @colleague", "escalate to who", "can you resolve this?", "release it"),
        *("resolve the merge conflict", "mute list", "close --help", "snooze help", "close call", "roger"),
        *("back", "none", "why is it muted", "take a look at this", "I acked it yesterday", "escalate or not"),
    ],
)
def test_anything_less_than_a_plain_order_changes_nothing(text):
    assert read(text).verb not in CHANGING


@pytest.mark.parametrize(
    ("text", "verb", "rest"),
    [
        ("can you close this?", "close", ""),
        ("false alarm, close this", "close", "false alarm"),
        ("close it, duplicate of the other one", "close", "duplicate of the other one"),
        ("note: don't restart it, ok?", "note", "don't restart it, ok?"),
        ("note:disk full", "note", "disk full"),
        ("add a note: why did it ack?", "note", "why did it ack?"),
        ("ack, thanks @colleague", "ack", "thanks"),
        ("ack cc @colleague", "ack", "cc"),
        ("ack:eyes:", "ack", ":eyes:"),
        ("stop pinging me for an hour", "snooze", "for an hour"),
        ("remind me tomorrow", "snooze", "tomorrow"),
    ],
)
def test_an_order_keeps_its_own_words(text, verb, rest):
    question = read(text)
    assert (question.verb, " ".join(question.rest), question.people) == (verb, rest, ())


def test_a_name_is_never_taken_for_a_typo_or_an_order():
    assert parse("logos").verb is Verb.LOGS
    assert [parse(name, {name}).verb for name in ("logos", "mine", "akc")] == [Verb.VERSIONS] * 3
    assert parse("what is the version of error", {"error"}).words == ("error",)


def test_a_button_is_not_asked_about_again():
    words = "close abcd2345 was fine after all?"
    assert (parse(words).guess, parse(words, clicked=True).verb) == (Verb.CLOSE, Verb.CLOSE)
