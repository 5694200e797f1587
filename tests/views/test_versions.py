import csv
import io

import pytest

from bot.model.report import Role, Verdict
from bot.notify.records import VersionPeriod
from bot.views.document import Link, Moment
from bot.views.history import history
from bot.views.names import find
from bot.views.versions import versions
from tests.views.reports import NOW, behind, crowd, incident, pod, report, rollout, tenant, text, workload


def test_tenants_are_grouped_by_version_with_the_exceptions_first():
    assert text(versions(incident())).splitlines()[:5] == [
        "sites: 3 behind, 1 current",
        "🟡 1.0.0, behind (3): tenant-b, tenant-c, tenant-d",
        "Synced a1a1a1a; Git wants b2b2b2b",
        "✅ 1.1.0, current (1): tenant-a",
        "Synced b2b2b2b, which is what Git wants",
    ]


def test_tenants_with_images_of_their_own_are_grouped_by_verdict():
    fleet = report(rollout(*(tenant(f"t{n}", f"build-{n}") for n in range(1000)), behind("late")))
    answer = text(versions(fleet))
    assert "✅ Current (1,000): t0 (build-0), t1 (build-1)" in answer
    assert answer.index("late") < answer.index("t0")
    assert len(answer) < 400


def test_a_tenants_answer_opens_with_a_sentence_for_support():
    fleet = report(
        rollout(*(tenant(f"t{n}", step=1) for n in range(280)), *(behind(f"u{n}", step=3) for n in range(20)))
    )
    answer = versions(fleet, find(fleet, "u7"), histories={"argocd/sites-u7": [VersionPeriod("1.0.0", NOW - 500)]})
    assert answer.parts[0].spans == (
        "u7 serves 1.0.0",
        " since ",
        Moment(NOW - 500),
        "; 280 of 300 serve 1.1.0; u7 waits at step 3.",
    )


def test_a_date_taken_from_the_pods_is_only_a_bound():
    fleet = report(rollout(tenant("a", serving_since=NOW - 60)))
    other_version = {"argocd/sites-a": [VersionPeriod("0.9.0", NOW - 500)]}
    assert versions(fleet, find(fleet, "a"), histories=other_version).parts[0].spans[2:4] == (
        Moment(NOW - 60),
        " or earlier",
    )


def test_a_tenants_answer_covers_its_apps_in_every_set():
    fleet = report(rollout(tenant("acme", "7", of="api"), name="api"), rollout(behind("acme")))
    assert text(versions(fleet, find(fleet, "acme"))).splitlines()[:2] == [
        "In sites, acme serves 1.0.0; acme waits.",
        "In api, acme serves 7.",
    ]


def test_the_wanted_version_is_named_only_when_argo_cd_told_it():
    url = "https://git.example.org/compare/a...b"
    described = behind("a", wanted_version="1.1.0", commit_subject="Release 1.1", commit_author="ci", compare_url=url)
    fleet = report(rollout(described, behind("b")))
    answer = versions(fleet, find(fleet, "a"))
    assert answer.gist == "a serves 1.0.0; Git wants 1.1.0; a waits."
    assert "“Release 1.1” by ci" in text(answer)
    assert Link("compare", url) in answer.parts[2].spans
    assert "1.1.0" not in text(versions(fleet, find(fleet, "b")))


def test_pods_are_listed_with_the_odd_ones_first_and_the_rest_counted():
    pods = [pod(f"new-{n:02d}", "2", answer="2") for n in range(50)] + [pod("old", "1", Role.DRAINING, updated=False)]
    idle = workload("2", name="worker", replicas=0)
    fleet = report(rollout(tenant("a", workloads=(workload("2", *pods, replicas=50), idle), verdict=Verdict.CURRENT)))
    lines = text(versions(fleet, find(fleet, "a"))).splitlines()
    assert lines[4].split() == ["POD", "VERSION", "DIGEST", "ROLE", "ANSWERS"]
    assert lines[5].split() == ["old", "1", "-", "draining,", "old", "not", "asked"]
    assert lines[-2:] == ["41 more pods: 41 serving 2.", "Deployment/worker is scaled to zero."]


def test_the_csv_holds_every_tenant():
    rows = list(csv.DictReader(io.StringIO(versions(report(crowd(2500)), csv=True).attachment.text)))
    assert len(rows) == 2500
    assert (rows[0]["verdict"], rows[0]["serving"], rows[0]["set"]) == ("behind", "1.0.0 (2)", "sites")


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "a;=1", 'a,"=1', "a\n=1"]
)
def test_csv_cells_stay_text(name):
    header, row = csv.reader(io.StringIO(versions(report(rollout(tenant(name, name))), csv=True).attachment.text))
    assert len(row) == len(header)
    for piece in ";".join(row).split(";"):
        assert not piece.strip().startswith(("=", "+", "-", "@", "＝"))
        assert piece.isprintable()


def test_history_is_newest_first_and_marks_a_start_that_was_not_seen():
    fleet = incident()
    served = {"argocd/sites-tenant-a": [VersionPeriod("1.0.0", NOW - 9000, True), VersionPeriod("1.1.0", NOW - 60)]}
    newest, oldest = text(history(find(fleet, "tenant-a"), served)).splitlines()[2:]
    assert newest.startswith("• 1.1.0 from ")
    assert not newest.endswith("or earlier")
    assert oldest.endswith("or earlier")
    assert "No version is on record" in text(history(find(fleet, "tenant-b"), served))
