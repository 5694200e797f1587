"""Commands and sentences are understood as Slack really delivers them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import UserError
from bot.slack.commands.parsing import CHANGING, is_addressed, parse, said_to


@pytest.mark.parametrize(
    ("text", "verb", "words"),
    [
        ("status", "status", ""),
        ("  STATUS   Sites ", "status", "sites"),
        ("why is tenant-c stuck?", "why", "tenant-c"),
        ("why is tenant-c blocked", "why", "tenant-c"),
        ("show me the logs", "logs", ""),
        ("can you show me tenant-b’s full log please?", "logs", "tenant-b full"),
        ("help me find the logs", "logs", ""),
        ("help logs", "help", "logs"),
        ("which version does acme serve?", "versions", "acme"),
        ("version history of acme", "history", "acme"),
        ("who is waiting?", "blocked", ""),
        ("what's wrong with acme", "why", "acme"),
        ("what happened here", "why", ""),
        ("logs status", "logs", "status"),
        ("why it", "why", "it"),
        ("please snooze for 2 hours", "snooze", "2 hours"),
        ("I’m on it", "ack", ""),
        ("I’ve got this", "ack", ""),
        ("what's the error?", "why", ""),
        ("show the error log", "logs", ""),
        ("is tenant-c fixed?", "status", "tenant-c"),
        ("logs “tenant-b”", "logs", "tenant-b"),
        ("logs\u00a0tenant\u2011b\u200b", "logs", "tenant-b"),
        ("logs tenant–b", "logs", "tenant-b"),
        ("versions —csv", "versions", "csv"),
        ("logs acme --attempt=2", "logs", "acme attempt 2"),
        ("`logs tenant-b`", "logs", "tenant-b"),
        ("```why *tenant-b*``` :eyes: 🙏", "why", "tenant-b"),
        ("why <http://acme.org|acme.org>?", "why", "acme.org"),
        ("why &lt;tenant-b&gt;", "why", "tenant-b"),
        ("why tenant-b cc <@U0ONCALL> <!here>", "why", "tenant-b"),
        ("frobnicate", None, "frobnicate"),
        ("", "help", ""),
    ],
)
def test_the_verb_and_the_names_are_found(text, verb, words):
    question = parse(text)
    assert (question.verb, " ".join(question.words)) == (verb, words)


def test_what_someone_is_doing_need_not_be_a_name():
    assert parse("ack, investigating").sentence


@pytest.mark.parametrize(
    "text", ["don't mute sites 2h", "do not ack", "who can ack this?", "why did you snooze", "should I mute acme 2h?"]
)
def test_talk_about_muting_or_acking_changes_nothing(text):
    assert parse(text).verb not in CHANGING


def test_a_reason_keeps_its_words():
    assert " ".join(parse("mute acme 2h DB move &amp; re-index → OPS-12").rest[2:]) == "DB move & re-index → OPS-12"


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("<@UBOT>", ""),
        ("<@UBOT|stepwatch> why", "why"),
        ("hey <@UBOT>, status", ", status"),
        ("show me the logs <@UBOT>", "show me the logs"),
        ("show me the logs <@UBOT> please", "show me the logs"),
        ("I pushed a fix. <@UBOT> status", "status"),
        ("any idea, <@UBOT>?", "any idea,"),
        ("<@UBOT> found anything?", "found anything?"),
        ("<@UBOT> so?", "so?"),
        ("thanks <@UBOT>!", None),
        ("thanks for the help, <@UBOT>", None),
        ("<@UBOT> thank you :tada:", None),
        ("as <@UBOT> said, the logs show a full disk", None),
        ("<@UBOT> says the status is stuck", None),
        ("I got these logs from <@UBOT>", None),
        ("you can ask <@UBOT> why", None),
        ("who installed <@UBOT>?", None),
    ],
)
def test_talk_about_the_bot_is_told_from_talk_to_it(text, asked):
    assert (said_to(text, "UBOT").strip() if is_addressed(text, "UBOT") else None) == asked


def test_text_past_the_limit_is_refused():
    with pytest.raises(UserError, match="2,000 characters"):
        parse("why " + "x" * 40_000)


@given(st.lists(st.sampled_from(["share", "help", "version", "mute", "<", ">", "<@UBOT>"]) | st.text(max_size=6)))
def test_any_text_is_read_into_plain_words(pieces):
    text = " ".join(pieces)
    is_addressed(text, "UBOT")
    assert all(word.split() == [word] for word in parse(said_to(text, "UBOT")).words)
