import random
import tracemalloc
from itertools import chain, repeat

import pytest

from bot.text.excerpt import MAX_CHARACTERS, MAX_LINES, excerpt
from bot.text.logs import read_log
from bot.text.redaction import Redactor

CUT = "[… earlier output cut …]\n"
CAUSE = "Error: disk quota exceeded"


def read(*chunks, **options):
    return read_log(chunks, Redactor(), **options)


def test_a_small_log_is_kept_as_it_is():
    assert read(b"one\ntw", b"o\n\nthree") == "one\ntwo\n\nthree"
    assert read() == ""


@pytest.mark.parametrize("megabyte", [b"copied one more row\n" * 50_000, b"x" * 1_000_000], ids=["lines", "one line"])
def test_a_gigabyte_is_read_in_a_few_megabytes_and_keeps_its_end(megabyte):
    chunks = chain(repeat(megabyte, 1_000), [f"\n{CAUSE}\n".encode()])
    tracemalloc.start()
    try:
        log = read_log(chunks, Redactor())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000
    assert "cut …]" in log
    assert len(log.encode()) <= 1_000_000 + len(CUT.encode())
    assert CAUSE in excerpt(log)


def test_a_huge_line_keeps_both_ends_and_pushes_out_no_other():
    log = read(f"{CAUSE}\nstart ".encode(), b"ab " * 3_400_000, b" end\nlast\n")
    first, long, last = log.splitlines()
    assert (first, last) == (CAUSE, "last")
    assert long.startswith("start ab")
    assert long.endswith("ab  end")
    assert "[… long line cut …]" in long


def test_a_cut_falls_between_lines_and_is_marked():
    assert read(b"first line\nsecond line\nthird\n", limit=20) == CUT + "second line\nthird\n"


def test_no_cut_leaves_a_part_of_a_secret():
    line = b"connecting with password=Zq7xK2mWp9Zq7xK2mWp9"
    for limit in range(1, len(line)):
        assert "p9" not in read(line, limit=limit)


def test_a_secret_that_spans_chunks_is_masked():
    assert read(*(bytes([byte]) for byte in "é token=Zq7xK2mWp9 é".encode())) == "é token=[redacted] é"


def test_a_secret_longer_than_a_line_may_be_is_masked_at_both_ends():
    assert "Zq7" not in read(b"password=" + b"Zq7" * 1_000_000 + b" done\n")


def test_invalid_utf8_is_replaced():
    assert read(b"caf\xe9 \xff\xfe ok") == "caf\ufffd \ufffd\ufffd ok"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_saved_on_windows_is_read(encoding):
    assert read("größe\r\npassword=x1\r\n".encode(encoding)) == "größe\npassword=[redacted]\n"


def test_a_progress_bar_of_megabytes_leaves_its_last_state():
    assert read(b"copying 10%\r" * 500_000, b"copied\nnext\n") == "copied\nnext\n"


HOSTILE = {
    "hex": b"0f3a" * 250_000,
    "open escapes": b"\x1b]0;" * 250_000,
    "escape parameters": b"\x1b[" + b"1;" * 500_000,
    "backspaces": b"a\x08" * 500_000,
    "url starts": b"a://b:" * 150_000,
    "names": b"password" * 120_000,
    "open quotes": b'token="' * 5_000,
    "commands": b"mysql curl " * 90_000,
    "settings": b"+ x config set token " * 45_000,
    "pipes": b"echo a | b --password-stdin " * 30_000,
    "traced pipes": b"+ echo a\n+ b --password-stdin\n" * 3_000,
    "escapes": b"%3A%2F%2Fa%3A" * 70_000,
    "at signs": b"a://b:" + b"c@d/" * 200_000,
    "key markers": b"-----BEGIN PRIVATE KEY-----\n" * 5_000,
    "brackets": (b"[a] " * 200 + b"\n") * 1_000,
    "spaces": (b" " * 2_000 + b"x\n") * 500,
    "newlines": b"\n" * 1_000_000,
    "noise": random.Random(1).randbytes(1_000_000),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_the_cause_is_found_after_hostile_output(kind):
    shown = excerpt(read(HOSTILE[kind], f"\n{CAUSE}\n".encode()))
    assert CAUSE in shown
    assert "\x1b" not in shown
    assert len(shown) <= MAX_CHARACTERS
    assert len(shown.splitlines()) <= MAX_LINES
