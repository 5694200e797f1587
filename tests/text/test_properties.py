import re

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.text.excerpt import MAX_CHARACTERS, MAX_HEADLINE, MAX_LINES, excerpt, headline
from bot.text.logs import read_log
from bot.text.redaction import Redactor
from tests.text.corpus import cases

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
redactor = Redactor()

PIECES = [
    "password",
    "token",
    "=",
    ": ",
    '"',
    "'",
    "\\",
    " ",
    "\n",
    "\r",
    "://",
    "@",
    "a:b",
    "Zq7xK2mWp9",
    "[redacted]",
]
PIECES += ["\x1b[", "\x1b]", "m", "\x08", "Bearer ", "--", "{", "}", ",", "Error", "… ", "é", "\u2028", "\t", "[", "]"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)
LINES = sorted({line for case in cases() for line in case.raw.decode().splitlines()})
lines = st.sampled_from(LINES)
logs = st.lists(
    st.tuples(lines | texts, st.sampled_from([1, 1, 1, 40]), st.sampled_from(["\n", " "])), max_size=40
).map(lambda parts: redactor.clean("".join((text + end) * times for text, times, end in parts)))


@seeded
@given(texts)
def test_cleaning_twice_changes_nothing(text):
    once = redactor.clean(text)
    assert redactor.clean(once) == once


@seeded
@given(texts)
def test_only_newline_and_tab_remain_of_the_controls(text):
    assert {char for char in redactor.clean(text) if char < " " or "\x7f" <= char <= "\x9f"} <= {"\n", "\t"}


@seeded
@given(lines, st.sampled_from(["DB_PASSWORD=§", '{"token":"§"}', "amqp://app:§@mq/", "Authorization: Bearer §"]), lines)
def test_a_secret_is_masked_whatever_stands_around_it(before, form, after):
    assert "Zq7xK2mWp9" not in redactor.clean(f"{before} {form.replace('§', 'Zq7xK2mWp9')} {after}")


@seeded
@given(st.binary(max_size=60) | texts.map(str.encode), st.integers(1, 9))
def test_the_size_of_chunks_makes_no_difference(data, size):
    chunks = [data[at : at + size] for at in range(0, len(data), size)]
    assert read_log(chunks, redactor) == read_log([data], redactor)


@seeded
@given(logs)
def test_an_excerpt_keeps_its_limits_and_invents_nothing(log):
    shown = excerpt(log)
    assert len(shown) <= MAX_CHARACTERS
    assert len(shown.splitlines()) <= MAX_LINES
    rows = [re.sub(r" \[\d+ like this\]$", "", row) for row in shown.splitlines()]
    assert set("".join(rows)) <= {*log, "…", " "}
    # Wrapped lines are joined, so spaces and borders may differ.
    assert all(_bare(row) in _bare(log) for row in rows if not any(mark in row for mark in ("…", "=", '":')))


def _bare(text):
    return re.sub(r"[\s│┃]|\w+\.py:\d+", "", text)


@seeded
@given(logs)
def test_a_headline_is_one_short_line(log):
    line = headline(log)
    assert len(line) <= MAX_HEADLINE
    assert "\n" not in line
