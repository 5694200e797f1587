"""What a card says, where it goes, and how seldom it is sent."""

import pytest

from bot.model.report import Progress, Verdict, Visibility
from bot.notify.channel_rules import ChannelRule
from bot.notify.options import Route
from tests.releases.sets import FIX, NEW, Set
from tests.releases.stage import LINK, ReleaseStage


@pytest.fixture
def stage():
    return ReleaseStage(release_cards=True, owner="U0ONCALL")


def test_without_the_setting_a_healthy_release_posts_nothing():
    stage = ReleaseStage()
    Set(stage).show().commit(NEW, "1.1.0").roll()
    assert (stage.cards, stage.posts) == ([], [])


def test_a_card_shows_progress_and_ends_with_the_version_that_serves(stage):
    sites = Set(stage, "a", "bcd", "ef", commit_subject="Move settings").show()
    sites.commit(NEW, "1.1.0").roll("a").begin("bcd").finish("b").show(10)
    assert stage.card.text.splitlines()[:5] == [
        "🚀 sites 1.0.0 → 1.1.0 · bbbbbbb “Move settings”",
        "▰▰▰▱▱▱▱▱▱▱ 2 of 6 tenants serve it · 2 min so far",
        "✅ Step 1: a, 50 s",
        "🔄 Step 2: 1 of 3",
        "⏸ Step 3: 2 tenants",
    ]
    assert [words.split()[0] for words in stage.card.buttons] == ["follow", "changes", "where"]
    sites.finish("cd").roll("ef")
    assert stage.card.document.gist == "✅ sites 1.1.0 serves on all 6 tenants · 4 min"
    assert "✅ Step 2: 3 tenants, 1 min" in stage.card.text
    edits = stage.card.edits
    stage.wait(3600)
    assert (stage.card.edits, stage.state.release_messages, stage.state.releases) == (edits, {}, {})


def test_a_stuck_card_links_to_the_incident_mentions_nobody_and_rests(stage):
    sites = Set(stage).show().commit(NEW, "1.1.0").roll("a").begin("b").fail("b").show(10)
    card = stage.card
    assert ("Stuck at step 2 of 3" in card.text, LINK in repr(card.document)) == (True, True)
    assert ("not writable" in card.text, card.mentions) == (False, [])
    edits = card.edits
    stage.wait(7200)
    assert card.edits == edits
    sites.commit(FIX, "1.1.1").roll()
    assert (card.text.startswith("✅ sites 1.1.1 serves on all 3 tenants"), "Fix: ccccccc" in card.text) == (True, True)


def test_each_end_has_its_own_words(stage):
    sites = Set(stage).show().commit(NEW, "1.1.0").roll("a").commit(FIX, "1.2.0").roll()
    sites.commit("d" * 40, "1.3.0", after=100).roll("a").commit("e" * 40, "1.2.0").roll("a")
    sites.commit("f" * 40, {"a": "2", "b": "3", "c": "4"}, after=100).roll()
    sites.commit("0" * 40, config="new", changes="ab", after=100).roll("a", "b")
    assert [card.document.gist.partition(" · ")[0] for card in stage.cards] == [
        "⏭️ sites 1.0.0 → 1.1.0 was superseded",
        "✅ sites 1.2.0 serves on all 3 tenants",
        "↩️ sites was reverted, and is back on 1.2.0",
        "✅ sites serves on all 3 tenants, in 3 versions",
        "✅ sites 2 and 3 serves on all 2 tenants that it changes",
    ]


def test_after_three_releases_it_says_how_long_they_usually_take(stage):
    sites = Set(stage, "a").show()
    for number, minutes in enumerate((12, 18, 15)):
        sites.commit(str(number) * 40, f"2.{number}", after=3600).show(5)
        assert "usually" not in stage.cards[-1].text
        sites.roll(after=minutes * 60)
    stage.restart()
    sites.commit(NEW, "3.0").show(5)
    assert "usually 12–18 min" in stage.cards[-1].text


def test_a_time_that_was_not_seen_is_marked(stage):
    sites = Set(stage).show()
    with stage.stopped():
        sites.commit(NEW, "1.1.0").roll("a")
    assert "at least" in sites.show(5).stage.card.text
    assert "serves on all 3 tenants · about" in sites.roll("b", "c").stage.card.text


@pytest.mark.parametrize(("one_commit", "cards"), [(True, 1), (False, 3)])
def test_100_sets_at_once_make_few_messages_and_few_edits(stage, one_commit, cards):
    sets = [Set(stage, "a", name=f"set{number:03}") for number in range(100)]
    sets[0].show()
    for start in range(0, 100, 10):  # Argo CD notices the commit over three minutes.
        with stage.unseen():
            for number, one in enumerate(sets[start : start + 10], start):
                one.commit(NEW if one_commit else f"2.{number}.0", "1.1.0", after=0).begin("a", after=0)
        stage.wait(18)
    sets[7].fail("a").show(10)
    assert any("🔴 set007" in card.text and LINK in repr(card.document) for card in stage.cards)
    with stage.unseen():
        for one in sets:
            one.begin("a", after=0).finish("a", after=0)
    stage.wait(10)
    assert (len(stage.cards), all(card.text.startswith("✅") for card in stage.cards)) == (cards, True)
    assert sum(card.edits for card in stage.cards) <= 40


def test_all_cards_together_stay_within_slacks_edits():
    routes = tuple(Route(channel=f"#team{n}", sets=(f"set{n}",), release_cards=True) for n in range(20))
    stage = ReleaseStage(routes=routes)
    sets = [Set(stage, list(map(str, range(12))), name=f"set{n}") for n in range(20)]
    sets[0].show()
    with stage.unseen():
        for one in sets:
            one.commit(NEW, "1.1.0", after=0).begin(one.tenants, after=0)
    for number in range(11):
        stage.wait(11)
        with stage.unseen():
            for one in sets:
                one.finish([str(number)], after=0)
    assert (len(stage.cards), 20 <= sum(card.edits for card in stage.cards) <= 60) == (20, True)


def test_a_route_turns_cards_on_or_off_for_its_sets():
    routes = Route(sets=("shops",), release_cards=False), Route(channel="#web", sets=("blogs",))
    stage = ReleaseStage(release_cards=True, routes=routes)
    for one in [Set(stage, name=name) for name in ("sites", "shops", "blogs")]:
        one.show().commit(NEW, "1.1.0").roll()
    assert [(card.channel, card.text.split()[1]) for card in stage.cards] == [("#rollouts", "sites"), ("#web", "blogs")]


@pytest.mark.parametrize("rule", [{"tenants": ("acme",)}, {"tenants": ("acme",), "versions_only": True}])
def test_a_limited_channel_gets_a_card_of_its_own_part(rule):
    stage = ReleaseStage(routes=(Route(channel="#acme", release_cards=True),), rules=(ChannelRule("#acme", **rule),))
    sites = Set(stage, ["globex"], ["acme"], versions={"globex": "7.0"}).show()
    sites.commit(NEW, {"globex": "7.1", "acme": "1.1.0"}).begin(["globex"]).fail(["globex"]).show(10)
    stuck = repr(stage.card.document)
    final = repr(sites.roll().stage.card.document)
    assert "sites 1.1.0 serves on acme" in final
    assert [word for word in ("globex", "7.0", "7.1", LINK) if word in stuck + final] == []
    assert ("bbbbbbb" in final) != ("versions_only" in rule)


def test_a_tenant_that_was_unseen_from_before_the_release_is_not_left_out_of_its_end(stage):
    sites = Set(stage, "a", "b", "c").show()
    unseen = {"sight": Visibility.STALE, "progress": Progress.UNKNOWN, "verdict": Verdict.UNKNOWN}
    sites.edit("c", **unseen).show(10)
    sites.commit(NEW, "1.1.0", after=None).edit("c", **unseen).show(10).roll("a", "b")
    stage.wait(600)
    assert "❔ sites 1.0.0 → 1.1.0 serves on 2 of 3 tenants, and the pods of c cannot be seen" in stage.card.text
