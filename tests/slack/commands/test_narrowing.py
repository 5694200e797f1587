"""What real diagnosis says of recorded clusters names no other tenant, and quotes no log, once it is narrowed."""

import contextlib
import re
from pathlib import Path

import pytest

from bot.cli.reports import inquire
from bot.cluster.scope import Scope
from bot.cluster.snapshot import Snapshot
from bot.diagnosis.policy import Policy
from bot.slack.commands.access import Access
from bot.slack.commands.request import Request, Trigger
from bot.slack.commands.router import Router
from bot.slack.listener import Sources
from bot.slack.options import ChannelRule, ChatOptions
from bot.store.opening import memory_store
from bot.store.repository import Repository
from bot.text.redaction import Redactor

SNAPSHOTS = sorted(path.parent for path in (Path(__file__).parents[2] / "fixtures" / "snapshots").glob("*/taken-at"))
QUESTIONS = ("status", "why", "why {}", "blocked", "versions csv", "versions {}", "logs {}", "events {}", "compare {}")


def all_said(snapshot, report, options, name):
    with contextlib.closing(Repository(memory_store())) as archive:
        sources = Sources(lambda: report, archive, snapshot.read_log, snapshot.read_events)
        conversation = Router(options, Access(options, "T", {"C": "C"}), sources)
        requests = (Request(Trigger.COMMAND, "U", "T", "C", question.format(name)) for question in QUESTIONS)
        return "\n".join(repr(conversation.answer(request).document) for request in requests)


@pytest.mark.parametrize("folder", SNAPSHOTS, ids=lambda folder: folder.name)
def test_a_limited_channel_learns_nothing_more_from_a_recorded_cluster(folder):
    with contextlib.closing(Snapshot(folder, Scope(), Redactor([]))) as snapshot:
        snapshot.start()
        report = inquire(snapshot, Policy(), after=3600)
        names = {tenant.name for tenant in report.tenants()}
        assert names
        for name in names:
            said = all_said(snapshot, report, ChatOptions((), rules=(ChannelRule("C", tenants=(name,)),)), name)
            assert {other for other in names if re.search(rf"\b{re.escape(other)}\b", said)} == {name}

        for tenant in report.tenants():
            for line in (repr(finding.headline)[1:-1] for finding in tenant.findings if finding.log):
                assert line in all_said(snapshot, report, ChatOptions(("C",)), tenant.app)
                assert line not in all_said(snapshot, report, ChatOptions(("C",), log_users=("U2",)), tenant.app)
