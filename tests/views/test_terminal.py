import unicodedata

from hypothesis import example, given, settings
from hypothesis import strategies as st

from bot.views.document import Button, Buttons, Code, Document, Link, Mention, Moment, Strong, Table, Verbatim, say
from bot.views.terminal import render


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(max_codepoint=0x2100)))
@example("\x1b]0;title\x07\x9b2J\r\u202e\ud800")
def test_no_control_code_comes_through(data):
    spans = (data, Strong(data), Code(data), Link(data, data), Mention(data))
    buttons = Buttons((Button(data, data), Button(data, url=data)))
    drawn = render(Document(data, (say(*spans), Verbatim(data), Table((data,), ((data,),)), buttons)))
    assert {c for c in drawn if unicodedata.category(c) in ("Cc", "Cs") or c == "\u202e"} <= {"\n", "\t"}


def test_columns_line_up_also_with_wide_characters():
    table = Table(("NAME", "V"), (("日本語", "1"), ("a\nb", "2")))
    assert render(Document("", (table,))).splitlines() == ["NAME    V", "日本語  1", "a b     2"]


def test_color_is_only_given_when_asked_for():
    document = Document("", (say(Strong("stuck")),))
    assert (render(document), render(document, color=True)) == ("stuck", "\x1b[1mstuck\x1b[0m")


def test_an_absurd_time_does_not_raise():
    assert render(Document("", (say(Moment(1e30)),))) == "an unknown time"
