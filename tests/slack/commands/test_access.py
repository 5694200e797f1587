"""Every path against every access rule.

Each case asks every question along one path, and then reads all that the bot sent anywhere: texts, notifications,
the words behind buttons, and files. The open channel proves that the questions do draw out each secret.
"""

import io
import json
import zipfile
from dataclasses import dataclass

import pytest
from structlog.testing import capture_logs

from bot.notify.records import Mute, MuteScope
from bot.slack.blocks import render
from bot.slack.commands.parsing import Verb
from bot.slack.options import ANYWHERE, ChannelRule, ChatOptions
from bot.views.document import Button, Buttons, Document
from tests.lab.slack import GUEST_TEAM, ONCALL, OUTSIDER, SUPPORT, SlackStandIn
from tests.slack.commands import fleet
from tests.slack.commands.bench import Bench

pytestmark = pytest.mark.io

OPTIONS = ChatOptions(
    ("#rollouts", "#no-logs"),
    rules=(
        ChannelRule("#one-set", sets=("SH*",)),
        ChannelRule("#one-tenant", tenants=("tenant-c", "shops-globex")),
        ChannelRule("#support", versions_only=True),
    ),
    log_channels=("#rollouts", "#one-set", "#one-tenant", "#support", "#elsewhere"),
    log_users=(SUPPORT,),
)
CHANNELS = ("rollouts", "no-logs", "one-set", "one-tenant", "support", "elsewhere")

# Hidden names are misspelt or left out where possible; where one is typed, its echo does not count.
QUESTIONS = (
    *("status shops", "status", "why tenant-b", "why tenant-c", "why globex", "why tenant", "why tenant-x", "why zzz"),
    *("blocked", "versions", "versions csv", "versions tenant-c", "history tenant-a", "events tenant-b"),
    *("logs", "logs tenant-b", "logs {id}", "compare tenant-b", "compare globex", "incidents", "incidents closed"),
    *("timeline", "timeline {id}", "snapshot {id}", "mutes", "help", "frobnicate", "akc", "don't close it"),
    *(
        "impact",
        "impact tenant-c",
        "who is affected",
        "changes",
        "retry",
        "rollback",
        "skip",
        "runbook",
        "digest",
        "stats",
    ),
    *("follow zzz", "unfollow zzz", "following", "releases", "where", "history today"),
    *("where is 1.0.0", "can this wait", "unack zzz", "assign zzz", "note", "escalate zzz", "close zzzzzzzz?"),
)
CHANGES = ("ack {id}", "snooze {id} 1h", "mute sites 1h", "mute tenant-b 1h", "unmute tenant-a", "unmute")
CHANGES += ("note {id} seen", "close {id}")

B_LOG, SNAPSHOT, REASON, FINDING = "of tenant-b: config", "packed-objects", "private-reason", "failed (exit 1)"
SECRETS = {*fleet.SITES, *fleet.SHOPS, fleet.CAUSE, B_LOG, SNAPSHOT, REASON, FINDING, "backoff limit", "1.0.0"}
LOGS = {fleet.CAUSE, B_LOG, SNAPSHOT}


@dataclass(frozen=True)
class Case:
    channel: str
    sees: set
    user: str = ONCALL
    may_change: bool = False
    sees_privately: frozenset = frozenset()


CASES = {
    "open": Case("rollouts", SECRETS, may_change=True),
    "other channel": Case("elsewhere", set(), SUPPORT),
    "other workspace": Case("rollouts", set(), OUTSIDER),
    "some sets": Case("one-set", {*fleet.SHOPS, fleet.CAUSE, FINDING, "1.0.0"}),
    "some tenants": Case("one-tenant", {"tenant-c", "globex", fleet.CAUSE, FINDING, "1.0.0"}),
    "versions only": Case("support", {*fleet.SITES, *fleet.SHOPS, "1.0.0"}, SUPPORT),
    "no logs": Case("no-logs", SECRETS - LOGS, may_change=True),
    "no logs, log user": Case("no-logs", SECRETS - LOGS, SUPPORT, True, frozenset(LOGS)),
}


@pytest.fixture(scope="module")
def guarded():
    with SlackStandIn(CHANNELS) as slack, Bench(slack, OPTIONS) as bench:
        bench.show(*fleet.both_stuck())
        bench.archive.save_snapshot(bench.incident().id, {"objects.json": SNAPSHOT.encode()})
        yield bench


def button(slack, channel, words, user=None):
    """A button with any words at all, as an old message or one from before a rule would have."""
    content = render(Document("old", (Buttons((Button("Go", words),)),)))
    return slack.workspace.post(slack.channel(channel).id, slack.bot_user_id, only_for=user, blocks=content["blocks"])


def in_alert(bench, case, words):
    alert = bench.alert(channel=case.channel)
    blocks = button(bench.slack, case.channel, words).blocks
    return bench.slack.click(bench.slack.workspace.edit(alert, blocks=blocks), "Go", user=case.user)


PATHS = {
    "command": lambda b, case, words: b.slack.command(words, channel=case.channel, user=case.user),
    "mention": lambda b, case, words: b.slack.mention(words, channel=case.channel, user=case.user),
    "thread": lambda b, case, words: b.slack.mention(words, thread=b.alert(channel=case.channel), user=case.user),
    "alert button": in_alert,
    "private button": lambda b, case, words: b.slack.click(
        button(b.slack, case.channel, words, case.user), "Go", user=case.user
    ),
    "share": lambda b, case, words: b.slack.click(
        button(b.slack, case.channel, f"share {words}", case.user), "Go", user=case.user
    ),
}


def contents(message, typed):
    texts = [message.text, json.dumps(message.blocks)]
    for file in message.files:
        packed = zipfile.is_zipfile(io.BytesIO(file.content)) and zipfile.ZipFile(io.BytesIO(file.content))
        texts += [packed.read(name).decode() for name in packed.namelist()] if packed else [file.name, file.text]
    text = "\n".join(texts)
    for word in typed:
        text = text.replace(f"'{word}'", "")
    return text


def test_the_questions_cover_every_verb():
    assert {words.split()[0] for words in QUESTIONS + CHANGES} >= set(Verb)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("rule", CASES)
def test_each_path_shows_and_changes_only_what_the_rule_allows(guarded, rule, path):
    case, slack, archive = CASES[rule], guarded.slack, guarded.archive
    for key in archive.mutes():
        archive.unmute(key)
    standing = Mute(MuteScope.TENANT, "argocd/sites-tenant-a", 4e9, ONCALL, 0, REASON, "tenant-a")
    archive.mute(standing)
    acks, hand_overs, start = archive.acks(), archive.hand_overs(), slack.workspace.new_ts()

    for questions in QUESTIONS, CHANGES:
        requests = [PATHS[path](guarded, case, words.format(id=guarded.incident().id)) for words in questions]
        # One private answer passes for that of every click, so only the acks show that all were taken.
        assert all(request.acked() and request.answer() for request in requests)
        guarded.wait_idle()

    fixtures = ("old", "", guarded.alert().text)
    said = [m for m in slack.everything() if m.user == slack.bot_user_id and m.ts > start]
    said = [m for m in said if m.files or m.text not in fixtures]
    shown = {m.ts: {s for s in SECRETS if s in contents(m, fleet.SITES)} for m in said}
    public = [m for m in said if not m.only_for and not slack.channel(m.channel).direct_with]
    privately = set() if path == "share" else case.sees_privately
    assert set().union(*shown.values()) == case.sees | privately
    assert set().union(*(shown[m.ts] for m in public)) <= case.sees
    assert (archive.acks() != acks, list(archive.mutes().values()) != [standing]) == (case.may_change,) * 2
    assert (archive.hand_overs() != hand_overs) == case.may_change


def test_a_limited_channel_is_offered_only_what_it_may_ask(guarded):
    slack = guarded.slack
    assert "unmute" not in slack.command("help", channel="one-tenant").answer().plain
    assert "only what this channel is shown" in slack.command("blocked", channel="one-tenant").answer().plain
    assert "logs" not in slack.command("help", channel="support").answer().plain
    assert "Full log" not in slack.command("why tenant-b", channel="no-logs").answer().buttons
    assert "Share with channel" not in slack.command("logs tenant-b", channel="no-logs", user=SUPPORT).answer().buttons


def test_a_refusal_is_audited(guarded):
    with capture_logs() as logged:
        guarded.slack.command("logs tenant-b", channel="no-logs").answer()
    assert [(line["verb"], line["outcome"], line["user"]) for line in logged] == [("logs", "denied", ONCALL)]


def test_other_channels_and_workspaces_can_be_let_in_and_rules_still_hold():
    options = ChatOptions(
        (ANYWHERE,), rules=(ChannelRule("support", versions_only=True),), other_workspaces=(GUEST_TEAM,)
    )
    with SlackStandIn(CHANNELS) as slack, Bench(slack, options) as bench:
        bench.show(*fleet.both_stuck())
        assert fleet.CAUSE in slack.mention("why globex", channel="elsewhere", user=OUTSIDER).answer().plain
        assert "limited to versions" in slack.command("why globex", channel="support").answer().plain


def test_a_snapshot_is_refused_where_sets_are_hidden_because_they_may_share_its_namespaces(guarded):
    words = f"snapshot {guarded.incident('shops').id}"
    assert "whole namespaces" in guarded.slack.command(words, channel="one-set").answer().plain


@pytest.mark.parametrize("words", ["mutes", "incidents", "timeline sites"])
def test_a_public_list_calls_nobody(guarded, words):
    slack = guarded.slack
    slack.command("ack sites", user=SUPPORT).answer()
    slack.command("mute sites 1h", user=SUPPORT).answer()
    guarded.show(*fleet.both_stuck())
    assert not slack.mention(words).answer().pings
    assert not slack.command(f"share {words}").answer().pings
