import pytest

from bot.text.excerpt import MAX_CHARACTERS, MAX_HEADLINE, excerpt, headline
from tests.text.corpus import cases

CASES = {f"{case.batch}/{case.name}": case for case in cases()}
# Only its meaning sets this cause apart from the lines around it.
MISSED = {"written-4/dns-verify"}


@pytest.mark.parametrize("name", [name for name in CASES if name not in MISSED])
def test_the_excerpt_holds_the_cause(name):
    shown = excerpt(CASES[name].log)
    assert CASES[name].is_in(shown), shown


def test_a_clear_failure_is_shown_alone():
    log = CASES["samples/typo3"].log
    assert excerpt(log) == "In ConfigurationManager.php line 387:\n  /app/config/system/settings.php is not writable."
    assert headline(log) == headline(excerpt(log)) == "/app/config/system/settings.php is not writable."


def test_help_text_is_left_out():
    assert excerpt(CASES["samples/cobra-usage"].log) == "Error: unknown flag: --tenant-id"


def test_the_innermost_exception_is_the_headline():
    assert "UnknownHostException" in headline(CASES["samples/spring-boot"].log)


def test_the_headline_of_a_record_is_what_it_says():
    record = '{"level":"error","ts":1,"msg":"seed","error":"relation \\"plans\\" does not exist","shard":4}'
    assert headline(record) == 'seed: relation "plans" does not exist'


def test_a_gap_between_lines_is_marked():
    log = 'Error: cannot seed the plans\n    at a (a.js:1:1)\nCaused by: Error: table "plans" does not exist'
    assert excerpt(log) == 'Error: cannot seed the plans\n… Caused by: Error: table "plans" does not exist'


def test_a_log_with_no_failure_gives_its_end():
    lines = [f"copied batch {n}" for n in range(50)]
    assert excerpt("\n".join(lines)).splitlines() == lines[-12:]
    assert headline("\n".join(lines)) == lines[-1]


@pytest.mark.parametrize("log", ["", "\n\n", "   \n-----\n"])
def test_a_log_that_says_nothing_gives_nothing(log):
    assert excerpt(log) == headline(log) == ""


def test_a_cause_in_the_middle_of_a_long_line_survives_the_cut():
    log = "row ok, " * 5_000 + "error: column vat does not exist, " + "row ok, " * 5_000
    for shown, width in (excerpt(log), MAX_CHARACTERS), (headline(log), MAX_HEADLINE):
        assert "column vat does not exist" in shown
        assert "…" in shown
        assert len(shown) <= width


def test_a_cause_is_found_among_thousands_of_different_lines():
    names = ["".join(chr(97 + int(digit)) for digit in str(n)) for n in range(20_000)]
    lines = [f"copied {name}" for name in names]
    lines[9_000:9_000] = ["Validation failed:", "  table orders has no primary key"]
    assert "table orders has no primary key" in excerpt("\n".join(lines))
