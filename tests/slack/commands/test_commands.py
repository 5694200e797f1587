"""Slash commands, over the real SDK and socket."""

import csv
import io
import time
import zipfile

import pytest
from msgspec.structs import replace
from structlog.testing import capture_logs

from bot.model.evidence import Log
from bot.model.report import Report
from bot.notify.records import MuteScope
from bot.slack.commands.parsing import Verb
from bot.slack.options import ChatOptions
from tests.lab.slack import ONCALL, SUPPORT, Fault, SlackStandIn
from tests.slack.commands import fleet
from tests.slack.commands.bench import Bench

pytestmark = pytest.mark.io


def ask(bench, text, **how):
    return bench.slack.command(text, **how).answer()


def last_file(slack, user=ONCALL):
    return slack.direct_messages(user)[-1].files[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("status", "shops is stuck at step 2 of 3"),
        ("status SITES", "tenant-b still serves 1.0.0"),
        ("why tenant-b", fleet.CAUSE),
        ("why is tenant-c stuck?", "waits for step 2"),
        ("why\u00a0“sites-tenant-c”", "waits for step 2"),
        ("why <http://acme.org|acme.org>", "acme.org waits"),
        ("why `glob`", "globex is stuck"),
        ("blocked sites", "Step 3: tenant-c"),
        ("versions", "5 behind, 2 current"),
        ("versions tenant-c", "tenant-c serves 1.0.0"),
        ("history tenant-a", "1.1.0 from"),
        ("events globex", "Job of globex has reached"),
        ("compare tenant-b", "code:/app:ro"),
        ("logs tenant-b", "Error in setup-2 of tenant-b"),
        ("logs shops", "Error in setup-2 of globex"),
        ("logs tenant-b backup", "backup finished"),
        ("logs tenant-b setup --attempt 1", "Error in setup-1"),
        ("show me the previous log of tenant-b", "Error in setup-1"),
        ("incidents", "2 open incidents"),
        ("incidents tenant-c", "1 open incident"),
        ("incidents closed", "No closed incident"),
        ("timeline sites", "Times are UTC"),
        ("mutes", "Nothing is muted"),
        # Mistakes
        ("why tenant-x", "Nearest: "),
        ("why is globx stuck", "Nearest: globex"),
        ("why tenant", "is ambiguous"),
        ("stauts sites", "sites is stuck at step 2"),
        ("globex", "globex serves"),
        ("frobnicate", "[shops] [sites] [Help]"),
        ("logs", "[shops-globex] [sites-tenant-b]"),
        ("logs tenant-b nope", "It has: setup, backup"),
        ("logs tenant-b attempt 9", "2 pods"),
        ("logs tenant-b attempt", "Say which attempt"),
        ("logs kube-system/etcd-0", "No set or tenant is called"),
        ("timeline zzzzzzzz", "No incident has the id"),
        ("snapshot sites", "No snapshot is kept"),
        ("ack", "Name an incident"),
        ("mute", "Name a set or a tenant"),
        ("mute tenant-b", "For how long?"),
        ("mute tenant-b 2", "'2' is not a duration"),
        ("mute tenant-b 0m", "from 1m to 30d"),
        ("mute tenant-b -2h", "from 1m to 30d"),
        ("mute tenant-b 99d", "from 1m to 30d"),
        ("snooze sites until whenever", "Say for how long"),
        ("unmute tenant-b", "has no mute"),
        pytest.param("why " + "x" * 3000, "2,000 characters", id="too long"),
    ],
)
def test_a_command_is_answered_privately(shared, text, said):
    answer = ask(shared, text, raw=True)
    assert said in answer.plain
    assert answer.only_for == ONCALL
    assert not shared.archive.mutes()


def test_help_names_every_verb(shared):
    assert set(ask(shared, "").plain.split()) >= set(Verb) - {Verb.HELP}


def test_what_a_user_typed_comes_back_as_text(shared):
    answer = ask(shared, "why x<!channel>@here.example.com")
    assert (answer.pings, answer.links) == (set(), set())


@pytest.mark.parametrize(
    ("text", "button", "said"),
    [
        ("why tenant", "tenant-c", "tenant-c waits"),
        ("logs attempt 1", "sites-tenant-b", "Error in setup-1"),
        ("logs globx backup", "globex", "backup finished"),
        ("logs tenant-b", "Earlier attempt", "Error in setup-1"),
    ],
)
def test_a_button_on_a_private_answer_carries_the_question_on_privately(shared, text, button, said):
    answer = shared.slack.click(ask(shared, text), button).answer()
    assert said in answer.plain
    assert answer.only_for == ONCALL


def test_files_of_private_answers_go_by_direct_message(bench, slack):
    assert "is in your direct messages" in ask(bench, "logs tenant-b").plain
    assert last_file(slack).text == fleet.failed_log(fleet.run("tenant-b"))
    ask(bench, "logs tenant-b backup full")
    assert last_file(slack).text == "backup finished\n"
    ask(bench, "versions sites csv", user=SUPPORT)
    assert len(list(csv.DictReader(io.StringIO(last_file(slack, SUPPORT).text)))) == 4

    incident = bench.incident().id
    bench.archive.save_snapshot(incident, {"objects.json": b"{}", "logs/a/b/c.log": b"\xff"})
    ask(bench, f"snapshot {incident.upper()}")
    assert zipfile.ZipFile(io.BytesIO(last_file(slack).content)).read(f"snapshot-{incident}/logs/a/b/c.log") == b"\xff"
    assert not any(message.files for message in slack.messages())


def test_sharing_replaces_the_private_answer_with_a_public_one_and_its_file(bench, slack):
    private = ask(bench, "logs tenant-b")
    public = slack.click(private, "Share with channel").answer()
    assert (public.only_for, public.mentions, slack.current(private).deleted) == (None, set(), True)
    assert fleet.CAUSE in public.plain
    assert "Share with channel" not in public.buttons
    slack.wait_for(lambda: slack.messages()[-1].files)


def test_mutes_are_stored_listed_lifted_and_audited(bench, slack):
    with capture_logs() as logged:
        muted = ask(bench, "mute Tenant-B for 1h 30m “moving the database” & logs")
        ask(bench, "mute 1d shops")
        ask(bench, "logs globex")
        ask(bench, "ack sites")
        ask(bench, "status")
    tenant, whole_set = sorted(bench.archive.mutes().values(), key=lambda mute: mute.until)
    assert (tenant.scope, tenant.target, tenant.user) == (MuteScope.TENANT, "argocd/sites-tenant-b", ONCALL)
    assert (tenant.until - tenant.at, tenant.reason) == (pytest.approx(5400), '"moving the database" & logs')
    assert (whole_set.scope, whole_set.target) == (MuteScope.SET, "ApplicationSet/argocd/shops")
    audited = [(line["verb"], line["user"], line["channel"]) for line in logged if line["event"] == "audit"]
    assert audited == [(verb, ONCALL, slack.channel_id) for verb in ("mute", "mute", "logs", "ack")]
    assert "moving the database" in ask(bench, "mutes").plain

    slack.click(muted, "Undo").answer()
    assert list(bench.archive.mutes()) == [whole_set.key]
    bench.report = Report(time.time())  # a mute outlives its set
    ask(bench, "unmute shops")
    assert not bench.archive.mutes()


def test_before_the_first_report_it_says_so_and_incidents_can_still_be_taken(bench):
    bench.report = None
    assert "have not read the cluster yet" in ask(bench, "status").plain
    ask(bench, "ack sites")
    assert list(bench.archive.acks()) == [bench.incident().id]


def test_an_answer_survives_a_rate_limit_refused_blocks_and_a_bug(bench, slack):
    slack.inject("response_url", Fault.RATE_LIMITED, seconds=0)
    slack.refuse_blocks("rich_text")
    answer = ask(bench, "why tenant-b")
    assert (answer.blocks, fleet.CAUSE in answer.plain) == ([], True)

    bench.read_log = lambda ref: 1 / 0
    assert "could not answer" in ask(bench, "logs tenant-b").plain


def test_another_command_name_and_a_missing_scope_are_told_as_they_are():
    with (
        SlackStandIn(scopes=["chat:write", "commands", "app_mentions:read"]) as slack,
        Bench(slack, ChatOptions((slack.channel_id,), command="/eu")) as bench,
    ):
        bench.show(*fleet.both_stuck())
        assert "Type /eu and" in ask(bench, "help", name="/eu").plain
        assert "Type /eu and" in slack.mention("help").answer().plain
        answer = ask(bench, "logs tenant-b", name="/eu").plain
        assert fleet.CAUSE in answer
        assert "Give the app the scopes files:write and im:write" in answer


def test_the_same_question_gets_a_new_answer_with_each_report(bench):
    assert "sites is stuck" in ask(bench, "status sites").plain
    bench.show(fleet.rollout("sites", fleet.SITES))
    assert "sites is complete" in ask(bench, "status sites").plain


def test_compare_falls_back_on_the_saved_log_of_a_hook_that_was_deleted(bench):
    sites = fleet.rollout("sites", fleet.SITES, "tenant-b")
    passed, *others = sites.tenants
    deleted = tuple(replace(hook, template=None, logs=()) for hook in passed.hooks)
    bench.show(replace(sites, tenants=(replace(passed, hooks=deleted), *others)))
    bench.archive.save_log(Log(fleet.run("tenant-a"), 1, exit_code=0), "settings written\n")
    assert "Only in the log of tenant-a:\nsettings written" in ask(bench, "compare tenant-b").plain
