"""Cards and direct messages from the real bot, on a recorded cluster."""

import json
from dataclasses import replace

import pytest

from tests.e2e.harness import Recording, running
from tests.lab.slack import ONCALL, SUPPORT, Fault, SlackStandIn
from tests.lab.slack.workspace import COLLEAGUE, GUEST_TEAM, TEAM
from tests.lab.stepwatch import Bot
from tests.lab.waiting import wait_until
from tests.releases.seen import alerts, cards, wait_for_card
from tests.service.scraping import metric

pytestmark = pytest.mark.io

BEFORE, STUCK, FIXED = "hook-failed-1-before", "hook-failed-2-retrying", "hook-failed-4-recovered"
THROUGH = "✅ sites 1.1.1 serves on all 4 tenants"


def direct(slack, user=ONCALL):
    return [message.notification.partition(" · ")[0] for message in slack.direct_messages(user)]


def wait_until_sent(bot, count):
    """Until this many direct messages were given up."""
    wait_until(lambda: bot.output.count("slack_refused") >= count and metric(bot, "outbox_size") == [0], "the refusals")


def test_one_card_goes_through_a_stuck_step_a_restart_and_the_fix_and_its_button_follows():
    with running(BEFORE, release_cards=True, owner=ONCALL) as (cluster, slack, bot):
        cluster.show(Recording(STUCK))
        card = wait_for_card(slack, "see the incident")
        (alert,) = alerts(slack)
        assert card.notification.startswith("🚀 sites 1.0.0 → 1.1.0")
        assert ("1 of 4 tenants serves it" in card.plain, "Stuck at step 2 of 4" in card.plain) == (True, True)
        assert [link.endswith(alert.ts.replace(".", "")) for link in card.links] == [True]
        assert "not writable" not in card.plain
        answer = slack.click(card, "Follow").answer()
        assert (answer.only_for, "stuck at step 2 of 4" in answer.plain) == (ONCALL, True)

        bot.restart()
        cluster.show(Recording(FIXED))
        final = wait_for_card(slack, THROUGH)
        assert (final.ts, len(cards(slack)), "Follow" in final.buttons) == (card.ts, 1, False)
        assert [version.mentions for version in (*final.earlier, final) if version.mentions] == []
        slack.wait_for(lambda: direct(slack) == [THROUGH])
        assert "You follow nothing" in slack.command("following").answer().plain


def test_following_works_with_cards_off_and_a_lost_answer_doubles_nothing():
    with running(BEFORE) as (cluster, slack, bot):
        assert "the next one" in slack.mention("tell me when sites is done").answer().plain
        slack.command("follow tenant-c", user=SUPPORT).answer()
        assert "tenant-c" in (listed := slack.command("following", user=SUPPORT).answer()).plain
        assert "no longer follow tenant-c" in slack.click(listed, "Unfollow tenant-c", user=SUPPORT).answer().plain
        for words, said in (("follow", "Name a set"), ("follow shops", "No set or tenant"), ("unfollow 9.9", "do not")):
            assert said in slack.command(words).answer().plain
        commit = Recording(BEFORE).all("Application")[0]["status"]["sync"]["revision"]
        assert "It is synced on" in slack.command(f"follow {commit[:7]}").answer().plain

        own = slack.direct_channel()
        slack.inject("chat.postMessage", Fault.DROP_REPLY, times=2, when=lambda call: call["channel"] == own)
        cluster.show(Recording(STUCK))
        stuck = slack.wait_for(lambda: slack.direct_messages())[0]
        assert (len(stuck.links), stuck.mentions) == (1, set())
        cluster.show(Recording(FIXED))
        slack.wait_for(lambda: len(direct(slack)) > 1 and metric(bot, "outbox_size") == [0])
        assert direct(slack) == ["🔴 sites 1.0.0 → 1.1.0 is stuck at step 2 of 4", THROUGH]
        assert (cards(slack), direct(slack, SUPPORT)) == ([], [])
        commit = Recording(FIXED).all("Application")[0]["status"]["sync"]["revision"]
        assert "through already" in slack.command(f"follow {commit[:7]}").answer().plain


def test_a_direct_message_that_slack_refuses_goes_nowhere_else():
    with running(BEFORE) as (cluster, slack, bot):
        slack.command("follow sites").answer()
        own = slack.direct_channel()
        refuse = {"error": "channel_not_found", "times": None, "when": lambda call: call["channel"] == own}
        slack.inject("chat.postMessage", Fault.ERROR, **refuse)
        cluster.show(Recording(STUCK))
        wait_until_sent(bot, 1)
        assert [message.ts for message in slack.everything() if not message.only_for] == [alerts(slack)[0].ts]


def test_a_followers_access_is_checked_again_when_the_message_is_sent():
    workspace = (slack := SlackStandIn()).workspace
    private, support = slack.add_channel("private", private=True), slack.add_channel("support")
    for user in ("U0LEFT", "U0GONE", "U0MOVED", COLLEAGUE):
        workspace.users[user] = replace(workspace.users[SUPPORT], id=user, team=TEAM)
    with running(BEFORE, slack=slack, answer_channels="#private,#support") as (cluster, _, bot):
        askers = {ONCALL: private, "U0LEFT": private, "U0GONE": None, "U0MOVED": None, SUPPORT: support}
        for user, channel in askers.items():
            assert "You follow" in slack.command("follow sites", user=user, channel=channel).answer().plain
        workspace.save_channel(replace(slack.channel(private), absent=frozenset({"U0LEFT"})))
        workspace.users["U0GONE"] = replace(workspace.users["U0GONE"], deleted=True)
        workspace.users["U0MOVED"] = replace(workspace.users["U0MOVED"], team=GUEST_TEAM)
        assert bot.terminate() == 0
        with Bot(cluster.kubeconfig, slack, store_path=bot.folder / "state.db", answer_channels="#private") as later:
            cluster.show(Recording(STUCK))
            wait_until_sent(later, 4)
        assert [user for user in askers if direct(slack, user)] == [ONCALL]


def test_a_card_by_route_obeys_its_channels_rule_and_is_not_moved_when_slack_refuses_it():
    routes = [{"channel": f"#{name}", "labels": {"example.org/tenant": tenant}, "release_cards": True}
              for name, tenant in (("acme", "tenant-a"), ("closed", "tenant-d"))]  # fmt: skip
    rules = [{"channel": "#acme", "tenants": ["tenant-a"], "versions_only": True}]
    settings = {"routes": json.dumps(routes), "channel_rules": json.dumps(rules)}
    with running(BEFORE, slack_channels=("rollouts", "acme", "closed"), **settings) as (cluster, slack, bot):
        slack.archive("closed")
        cluster.show(Recording(STUCK))
        card = wait_for_card(slack, "1 of 1 tenant", "acme")
        commit = Recording(STUCK).all("Application")[0]["status"]["sync"]["revision"]
        assert [word for word in ("tenant-b", "Stuck", commit[:7]) if word in f"{card.plain} {card.metadata}"] == []
        wait_until_sent(bot, 1)
        assert (cards(slack), len(alerts(slack))) == ([], 1)


def test_a_card_is_finished_after_the_store_was_lost():
    with running(STUCK, release_cards=True) as (cluster, slack, bot):
        card = wait_for_card(slack, "Stuck")
        bot.stop()
        (bot.folder / "state.db").unlink()
        bot.start()
        wait_until(lambda: "message_recovered" in bot.output, "the channel to be read")
        slack.wait_for(lambda: slack.current(card).edited_at, what="the card to be taken up")
        cluster.show(Recording(FIXED))
        assert wait_for_card(slack, THROUGH).ts == card.ts
        assert len(slack.messages()) == 2
