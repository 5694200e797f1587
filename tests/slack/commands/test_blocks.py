"""Any document fits Slack's limits, and its text stays text. The stand-in's reading of a message is the judge."""

import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from bot.slack.blocks import render, render_plain
from bot.views.document import (
    Button,
    Buttons,
    Code,
    Document,
    Link,
    Mention,
    Moment,
    Paragraph,
    Strong,
    Table,
    Verbatim,
    say,
)
from tests.lab.slack import Message, block_problems

TRAPS = [
    *("<!channel>", "<@U0ONCALL>", "<!subteam^S1>", "@here", "#general", "<https://a.example|click>", "acme.com"),
    *("https://a.example/x", "```", "`", "*a*", "_a_", "~a~", ":x:", "&amp;", "&", "<", ">", "|", "😀", " ", "a"),
]
traps = st.lists(st.sampled_from(TRAPS), min_size=1, max_size=5).map("".join)
short = traps | st.text(st.characters(), max_size=8)
texts = short | st.builds(str.__mul__, short, st.sampled_from([20, 700, 4000]))
urls = texts | texts.map("https://argo.example/".__add__)
literal_spans = texts | st.builds(Strong, texts) | st.builds(Code, texts)
live_spans = st.builds(Link, texts, urls) | st.builds(Moment, st.floats()) | st.builds(Mention, texts | st.just("U12"))


def some(items):
    return st.builds(lambda few, times: tuple(few) * times, st.lists(items, max_size=3), st.sampled_from([1, 1, 1, 12]))


def documents(spans, buttons):
    parts = (
        st.builds(Paragraph, some(spans), st.booleans())
        | st.builds(Verbatim, texts)
        | st.builds(Table, some(short), some(st.lists(short, max_size=4).map(tuple)))
        | st.builds(Buttons, some(buttons))
    )
    return st.builds(Document, texts, some(parts))


def shown(arguments):
    sent = json.loads(json.dumps(arguments, ensure_ascii=False).encode())
    return Message("C1", "1.0", "U1", 0, sent["text"], sent["blocks"], auto_links=sent["parse"] != "none")


def drawn(*parts):
    return shown(render(Document("gist", parts)))


@settings(max_examples=80)
@given(documents(literal_spans | live_spans, st.builds(Button, texts, texts, st.just("") | urls)))
@example(Document("", (say("<" * 700, aside=True), Verbatim("😀" * 9000)) * 40))
@example(Document("&" * 9000, (say(Moment(1e9), Mention("S123"), aside=True), Verbatim("&")) * 400))
@example(Document("\ud800", (Buttons((Button("<" * 99, "x"),) * 20),) * 60))
@example(Document("g", (say("&" * 599, aside=True),) * 50))
def test_any_document_is_within_every_limit(document):
    rich, plain = shown(render(document)), shown(render_plain(document))
    assert block_problems(rich.blocks) == []
    assert rich.blocks
    assert 0 < len(rich.text) <= 4000
    assert 0 < len(plain.text) <= 4000


@settings(max_examples=80)
@given(documents(literal_spans, st.builds(Button, short, short)))
def test_text_never_pings_or_links(document):
    for message in shown(render(document)), shown(render_plain(document)):
        assert (message.pings, message.links) == (set(), set())


@given(traps.filter(str.strip), st.booleans())
def test_text_is_shown_exactly_as_it_is(text, aside):
    assert drawn(say("[", text, "]", aside=aside), Verbatim(text)).plain == f"[{text}]\n{text}"


def test_a_log_cannot_close_its_fence_in_the_plain_form():
    message = shown(render_plain(Document("g", (Verbatim("a\n```\n*b*"), say("after")))))
    assert [paragraph.kind for paragraph in message.paragraphs] == ["code", "text"]


def test_mentions_and_links_that_are_meant_work_in_every_form():
    spans = (Mention("U0ONCALL"), Mention("S0TEAM"), Mention("here"), Link("Argo CD", "https://argo.example/a?b&c"))
    plain = shown(render_plain(Document("g", (say(*spans),))))
    for message in drawn(say(*spans)), drawn(say(*spans, aside=True)), plain:
        assert message.pings == {"U0ONCALL", "S0TEAM", "here"}
        assert message.links == {"https://argo.example/a?b&c"}


def test_only_web_addresses_become_links():
    message = drawn(say(Link("here", "javascript:alert(1)")), Buttons((Button("Open", url="file:///etc"),)))
    assert (message.plain, message.links) == ("here", set())


def test_a_huge_log_gives_way_to_the_next_step_and_the_buttons_and_the_cut_is_marked():
    message = drawn(Verbatim("line\n" * 50_000), say("Next: push a fix."), Buttons((Button("Full log", "logs"),)))
    assert message.plain.endswith("line\n … [cut to fit Slack]\nNext: push a fix.\n[Full log]")


def test_more_paragraphs_than_blocks_are_joined_and_none_is_lost():
    lines = [f"line {number}" for number in range(200)]
    assert drawn(*map(say, lines)).plain.splitlines() == lines


def test_a_narrow_table_keeps_its_columns_and_a_wide_one_names_each_cell():
    header = ("tenant", "serves", "note")
    assert drawn(Table(header, (("a", "1.0.0", ""), ("acme-corp", "1.1.0", "")))).plain.splitlines() == [
        "tenant     serves",
        "a          1.0.0",
        "acme-corp  1.1.0",
    ]
    wide = Table(header, (("acme", "1.0.0", "waits for step 2, which is stuck"),))
    assert drawn(wide).plain == "acme\nserves: 1.0.0 · note: waits for step 2, which is stuck"


def test_a_column_that_never_differs_gives_way_to_keep_the_others_aligned():
    rows = tuple((f"web-6d57d5649c-mz4p{end}", "1.0.0", "9d52f1165c09", "serving") for end in "ab")
    assert drawn(Table(("POD", "VERSION", "DIGEST", "ROLE"), rows)).plain.splitlines()[-2:] == [
        "web-6d57d5649c-mz4pb  1.0.0    serving",
        "In every row, digest: 9d52f1165c09",
    ]


def test_the_notification_is_the_gist_on_one_line():
    assert shown(render(Document("a <b>\n& c", (say("body"),)))).notification == "a <b> & c"
