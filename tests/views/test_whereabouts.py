"""A tenant is said to serve a commit or a version only with proof."""

import pytest

from bot.views import whereabouts
from tests.demo.recording import Recording
from tests.diagnosis.edited import Diagnosed

LATER = "f" * 39 + "0"


def standings(recording, word):
    rollout = Diagnosed(recording, after="0s").rollout
    if "." in word:
        places = whereabouts.of_version(word, rollout, rollout.tenants, [])
    else:
        places = whereabouts.of_commit(whereabouts.revisions_called(word, rollout, []), rollout, rollout.tenants, [])
    return [place.standing.name.lower() for place in places]


def with_later_commit(status):
    recording = Recording("hook-failed-4-recovered")
    for app in recording.all("Application"):
        app["status"]["sync"] |= {"status": status, "revision": LATER}
    return recording


@pytest.mark.parametrize("status", ["Synced", "OutOfSync"])
def test_a_commit_still_serves_while_nothing_later_was_applied(status):
    assert standings(with_later_commit(status), "4343c20") == ["serves"] * 4


def test_a_later_commit_serves_at_once_only_if_it_needs_no_sync():
    assert standings(with_later_commit("Synced"), LATER[:39] + "0") == ["serves"] * 4
    assert standings(with_later_commit("OutOfSync"), LATER) == ["pending"] * 4


def test_a_commit_that_a_later_sync_replaced_does_not_count_as_served():
    assert standings(Recording("hook-failed-4-recovered"), "7a06917") == ["past"] * 4


def test_a_synced_commit_whose_pods_do_not_all_serve_is_not_served():
    assert standings(Recording("mixed-versions"), "1bab5cb") == ["serves", "pending", "pending"]
    assert standings(Recording("mixed-versions"), "1.1.0") == ["serves", "pending", "pending"]


def test_pods_that_cannot_be_seen_prove_nothing():
    recording = Recording("hook-failed-4-recovered")
    recording.one("Application", "sites-tenant-b")["spec"]["destination"]["server"] = "https://spoke.example.org"
    for word in ("4343c20", "1.1.1"):
        assert standings(recording, word) == ["serves", "unknown", "serves", "serves"]


def test_a_commit_of_the_hydrator_is_found_by_its_dry_commit():
    recording = Recording("hook-failed-4-recovered")
    for app in recording.all("Application"):
        done = {"drySHA": LATER, "hydratedSHA": app["status"]["sync"]["revision"]}
        app["status"]["sourceHydrator"] = {"lastSuccessfulOperation": done, "currentOperation": {"phase": "Hydrated"}}
    assert standings(recording, LATER) == ["serves"] * 4
