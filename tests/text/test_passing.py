import pytest

from bot.text.excerpt import explain
from tests.text.corpus import cases

PAIRED = {f"{case.batch}/{case.name}": case for case in cases() if case.raw_passing}
NOISE = "Error: could not open the plugin folder of {}: permission denied\n    at load (plugins.js:{}:1)\n"
CAUSE = "the search index is on another generation"


@pytest.mark.parametrize("name", PAIRED)
def test_the_excerpt_holds_the_cause(name):
    case = PAIRED[name]
    assert case.is_in(explain(case.log, case.passing).excerpt)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("2026-10-01T10:00:00Z elm", "2026-11-22T08:15:59Z elm"),
        ("elm", "oak"),
        ("/srv/elm/plugins", "/srv/oak-north/plugins"),
        ("job 4be1a90c7d2a", "job 0f3acc9e11bb"),
        ("0b0e7c1e-58d2-4a0f-9f6e-3d1f0c9a7b21", "fa11ce00-aaaa-4bbb-8ccc-0123456789ab"),
    ],
    ids=["time", "name", "path", "id", "uuid"],
)
def test_an_error_that_the_passing_run_has_too_is_not_the_cause(ours, theirs):
    log = f"{NOISE.format(ours, 7)}{CAUSE}\n"
    assert "permission denied" in explain(log).headline
    found = explain(log, f"{NOISE.format(theirs, 9)}the index is current\n")
    assert found.headline == CAUSE
    assert "permission denied" not in found.excerpt


def test_the_place_where_the_runs_part_is_the_cause():
    start, end = "opening the ledger\nreading the rates\n", "closed the ledger\nsent the report to finance\nbye\n"
    assert explain(f"{start}rates are from last year\n{end}", start + end).headline == "rates are from last year"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("GET /cart 503", "GET /cart 200"), ("the check of the cart is broken", "the check of the cart is done")],
)
def test_a_line_that_differs_in_its_outcome_is_not_the_same_line(ours, theirs):
    warning = "ERROR cannot reach the metrics server\n"
    assert explain(f"{warning}{ours}\n", f"{warning}{theirs}\n").headline == ours


def test_a_wait_that_ran_out_is_the_cause_although_the_passing_run_waited_too():
    attempt = "psql: error: connection refused\nwaiting for the database\n"
    found = explain(f"starting\n{attempt * 30}giving up\n", f"starting\n{attempt * 2}database is up\n")
    assert found.headline == "psql: error: connection refused"


def test_an_error_that_comes_once_more_than_in_the_passing_run_can_be_the_cause():
    optional = "starting\nERROR cannot connect to 10.0.0.9:8125: connection refused\nmigrating\n"
    cause = "cannot connect to 10.0.0.4:5432: connection refused"
    assert explain(f"{optional}ERROR {cause}\n", f"{optional}migrated\n").headline == cause


def test_a_passing_run_that_says_the_same_hides_nothing():
    log = "migrating\nError: column vat does not exist\n"
    assert explain(log, log).headline == "Error: column vat does not exist"


@pytest.mark.parametrize("name", PAIRED)
def test_no_line_of_the_passing_run_is_shown(name):
    case = PAIRED[name]
    passing = "".join(f"{line}\nERROR: private Zq7 failed\n" for line in case.passing.replace("oak", "Zq7").split("\n"))
    found = explain(case.log, passing)
    assert "Zq7" not in found.excerpt + found.headline
