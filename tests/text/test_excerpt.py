import pytest

from bot.text.excerpt import MAX_CHARACTERS, MAX_HEADLINE, excerpt, headline
from tests.text.corpus import cases

CASES = {f"{case.batch}/{case.name}": case for case in cases()}
HARD = [name for name in CASES if name.startswith(("tool-logs/", "paired-", "written-6/"))]
# The excerpt has these causes, and the headline has another of its lines.
OTHER_HEADLINE = {
    "paired-2/harmless-cleanup-trap",
    "paired-2/summary-git-hook",
    "written-6/harmless-exists",
    "written-6/heading-code",
    "written-6/summary-consequence",
    "written-6/summary-go",
    "written-6/wordless-prompt",
}


@pytest.mark.parametrize("name", CASES)
def test_the_excerpt_holds_the_cause(name):
    shown = excerpt(CASES[name].log)
    assert CASES[name].is_in(shown), shown


@pytest.mark.parametrize("name", [name for name in HARD if name not in OTHER_HEADLINE])
def test_the_headline_holds_the_cause(name):
    shown = headline(CASES[name].log)
    assert CASES[name].is_in_headline(shown), shown


def test_excerpts_are_short():
    assert sum(len(excerpt(case.log).splitlines()) for case in CASES.values()) / len(CASES) < 5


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
    lines = ["opened the archive", *(f"copied batch {n}" for n in range(50))]
    assert excerpt("\n".join(lines)) == "opened the archive\n… copied batch 49 [50 like this]"
    assert headline("\n".join(lines[1:])) == lines[-1]


def test_a_repeated_line_is_shown_once_with_its_count():
    log = "".join(f"10:00:{n:02} ERROR cannot reach the queue\n" for n in range(40))
    assert excerpt(log) == "10:00:00 ERROR cannot reach the queue [40 like this]"


def test_a_heading_stays_in_the_headline_when_its_message_says_too_little():
    shown = headline(CASES["paired-1/heading-git-overwrite"].log)
    assert shown == "error: Your local changes to the following files would be overwritten by checkout: settings.yml"


@pytest.mark.parametrize("log", ["", "\n\n", "   \n-----\n"])
def test_a_log_that_says_nothing_gives_nothing(log):
    assert excerpt(log) == headline(log) == ""


def test_a_cause_in_the_middle_of_a_long_line_survives_the_cut():
    log = "row ok, " * 5_000 + "error: column vat does not exist, " + "row ok, " * 5_000
    for shown, width in (excerpt(log), MAX_CHARACTERS), (headline(log), MAX_HEADLINE):
        assert "column vat does not exist" in shown
        assert "…" in shown
        assert len(shown) <= width


NAMES = ["".join(chr(97 + int(digit)) for digit in str(n)) for n in range(12_000)]


@pytest.mark.parametrize("place", [3, 6_000])
@pytest.mark.parametrize(
    ("routine", "cause"),
    [
        ("copied {}", "Validation failed:\n  table orders has no primary key"),
        ("WARN cannot find the thumbnail of {}", "ERROR the ledger is in two currencies"),
        ('ERROR:  relation "{}" already exists', 'ERROR:  column "vat" is of type integer but the value is text'),
        ("GET /{} 200 12ms", "GET /cart 502 12ms"),
        ("replica {} is streaming", "replica fir is lagging"),
    ],
    ids=["progress", "warnings", "harmless errors", "status", "no failure word"],
)
def test_a_cause_is_found_under_thousands_of_different_lines(routine, cause, place):
    lines = [routine.format(name) for name in NAMES]
    lines.insert(place, cause)
    log = "\n".join(lines)
    wanted = " ".join(cause.split()[-4:])
    assert wanted in excerpt(log)
    assert wanted in headline(log)
