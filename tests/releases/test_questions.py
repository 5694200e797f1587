"""The answers about releases that no recording holds: reverts, several releases, several sets and charts."""

import pytest

from bot.model.report import Verdict
from bot.slack.commands.access import Access
from bot.slack.commands.context import Sources
from bot.slack.commands.request import Request, Trigger
from bot.slack.commands.router import Router
from bot.slack.options import ChatOptions
from bot.store import keys
from bot.store.opening import memory_store
from bot.store.replication.cache import put
from bot.store.repository import Repository
from bot.views.terminal import render
from tests.releases.sets import Set
from tests.releases.stage import ReleaseStage

NEW, FIX, LAST = (digit * 39 + "f" for digit in "123")


@pytest.fixture
def stage():
    return ReleaseStage()


@pytest.fixture
def sites(stage):
    return Set(stage, health="Healthy").show().show(200)


@pytest.fixture
def ask(stage):
    repository, options = Repository(memory_store()), ChatOptions(("#rollouts",))
    repository.start()
    sources = Sources(lambda: stage.report, repository, None, None)
    router = Router(options, Access(options, "T0HOME", {"#rollouts": "C1", "rollouts": "C1"}), sources)

    def answer(text):
        stage.wait(6)
        stored = [put(keys.RELEASES, key, release) for key, release in stage.releases.items()]
        assert repository.replica.commit(repository.term, stored)
        return render(router.answer(Request(Trigger.COMMAND, "U1", "T0HOME", "C1", text)).document)

    yield answer
    repository.close()


def test_a_reverted_commit_is_not_live(sites, ask):
    sites.commit(NEW, "1.1.0").roll("a").begin("b").fail("b").commit(FIX, "1.0.0").roll("a")
    assert "Reverted: a, b, c" in ask("where 1111111")
    assert "Back on 1.0.0: a, b, c" in ask("is my change live?")
    assert "was reverted" in ask("releases")
    assert "2222222 (revert)" in ask("changes sites")


def test_a_commit_that_changed_nothing_serves_until_the_next_is_applied(sites, ask):
    sites.commit(NEW)
    assert "needed no sync in sites" in ask("where 1111111")
    sites.commit(FIX, "1.1.0").roll("a")
    answer = ask("where 1111111")
    assert ("Serving: b, c" in answer, "cannot prove that 2222222 contains 1111111" in answer) == (True, True)


def test_a_tenant_for_which_argo_cd_has_not_seen_the_commit_is_named(sites, ask):
    sites.commit(NEW, "1.1.0", noticed_by="a").roll("a")
    assert "Argo CD has not seen it yet for: b, c" in ask("where 1111111")
    assert "1.1.0 serves on 1 of 3 tenants" in ask("is my change live?")


def test_a_commit_is_followed_through_every_set_that_it_changes(stage, sites, ask):
    shops, blog = Set(stage, name="shops").show(200), Set(stage, name="blog").show(200)
    sites.commit(NEW, "1.1.0"), shops.commit(NEW, "2.0.0"), blog.commit(NEW)
    sites.roll(), shops.roll("a")
    answer = ask("where 1111111")
    assert ("4 of 6 tenants of 2 sets" in answer, "needed no sync in blog" in answer) == (True, True)
    assert "1111111 serves on 1 of 3 tenants of shops" in ask("where 1111111 shops")
    assert "4 of 6 tenants of 2 sets" in ask("is my change live?")


def test_tenants_with_images_of_their_own_are_told_apart(sites, ask):
    sites.commit(NEW, {"a": "1.1.0", "b": "1.1.0", "c": "1.0.1"}).roll()
    answer = ask("changes sites")
    assert ("site: 1.0.0 → 1.1.0 (a, b)" in answer, "site: 1.0.0 → 1.0.1 (c)" in answer) == (True, True)
    assert "1.1.0" not in ask("changes sites-c")


def test_the_releases_between_two_versions_are_listed(sites, ask):
    for commit, version in ((NEW, "1.1.0"), (FIX, "1.2.0"), (LAST, "1.3.0")):
        sites.commit(commit, version).roll()
    answer = ask("what changed between 1.0.0 and 1.2.0")
    assert ("2 releases of sites" in answer, "1.3.0" in answer) == (True, False)
    assert "site: 1.0.0 → 1.1.0" in ask("changes 1.1.0")
    sites.commit("4" * 40, "1.4.0")
    assert "usually 3 min" in ask("when does sites-c get it?")


def test_a_chart_version_is_found_like_a_commit(stage, ask):
    Set(stage, revisions=("0.1.0",)).show().show(200).commit("0.2.0", "1.1.0").roll("a")
    assert "0.2.0 serves on 1 of 3 tenants" in ask("where 0.2.0")


def test_a_tenant_that_got_the_release_and_went_down_is_not_said_to_serve_it(sites, ask):
    sites.commit(NEW, "1.1.0").roll().edit("b", serving=(), verdict=Verdict.DOWN).show(5)
    for text in ("is my change live?", "where 1.1.0", "where 1111111"):
        assert ("serves on 2 of 3 tenants" in ask(text), "is down" in ask(text)) == (True, True)
