"""The chart's rules in a real Prometheus, which scrapes the real /metrics of bots in each state."""

import contextlib
import time

import pytest

from bot.model.base import Kind
from bot.model.report import BlindSpot, Report
from bot.model.world import Coverage
from bot.notify.records import Ack, Incident, Mute, MuteScope, Phase, Topic
from tests.deploy.chart import one, render
from tests.deploy.prometheus import prometheus
from tests.lab.waiting import wait_until
from tests.service.scraping import serving, well

pytestmark = pytest.mark.lab


def incident(name, topic=Topic.FAULT, minutes=20, **fields):
    return Incident(name, topic, f"ApplicationSet/argocd/{name}", name, time.time() - minutes * 60, **fields)


def replicas_by_install():
    incidents = [
        incident("unattended"),
        incident("drifting", Topic.DRIFT),
        incident("young", minutes=5),
        incident("acked", ack=Ack("acked", "U1", 0)),
        incident("muted", mute=Mute(MuteScope.SET, "", time.time() + 3600, "U1", 0)),
        incident("mending", phase=Phase.MENDING),
        incident("held", Topic.HOLD),
        incident("over", closed=time.time()),
    ]
    leader, standby, sick, alone = well(incidents), well(incidents), well(), well()
    standby.notifier.leader = alone.notifier.leader = False
    sick.notifier.outbox_age, sick.repository.away = 400, "refused"
    spots = (BlindSpot("eu", Kind.POD, Coverage.STALE), BlindSpot("us", Kind.POD, Coverage.FORBIDDEN))
    sick.loop.report = Report(0, blind_spots=spots)
    return {"busy": [leader, standby], "quiet": [well()], "sick": [sick], "leaderless": [alone], "gone": []}


def test_pages_go_out_for_what_nobody_has_seen_to_and_for_a_bot_that_cannot_tell(tmp_path):
    groups, targets = [], []
    with contextlib.ExitStack() as stack:
        for namespace, replicas in replicas_by_install().items():
            objects = render("production", namespace=namespace)
            (group,) = one(objects, "PrometheusRule")["spec"]["groups"]
            groups.append(group | {"name": namespace})
            labels = {"namespace": namespace, "job": one(objects, "Service")["metadata"]["name"]}
            targets.append({"targets": [stack.enter_context(serving(bot)) for bot in replicas], "labels": labels})
        ask = stack.enter_context(prometheus(tmp_path, targets, groups))
        wait_until(lambda: len(ask("query?query=stepwatch_leader")["result"]) == 5, "every bot to be scraped")
        scraped = time.time()
        judged = "query?query=timestamp(ALERTS{namespace='gone'})"
        wait_until(lambda: float(ask(judged)["result"][0]["value"][1]) > scraped + 0.6, "the rules to run again")
        # They are pending, since each has yet to last for some minutes.
        alerts = ask("alerts")["alerts"]

    told = [alert["labels"] for alert in alerts]
    assert sorted(
        (a["namespace"], a["alertname"], a.get("set") or a.get("cluster", ""), a["severity"]) for a in told
    ) == [
        ("busy", "StepwatchIncidentUnattended", "drifting", "critical"),
        ("busy", "StepwatchIncidentUnattended", "unattended", "critical"),
        ("gone", "StepwatchHasNoLeader", "", "critical"),
        ("leaderless", "StepwatchHasNoLeader", "", "critical"),
        ("sick", "StepwatchBlind", "eu", "warning"),
        ("sick", "StepwatchCannotDeliver", "", "critical"),
        ("sick", "StepwatchNotReady", "", "warning"),
    ]
    (page,) = (alert["annotations"] for alert in alerts if alert["labels"].get("set") == "unattended")
    assert page["summary"].startswith("unattended has an incident that nobody has taken, open for 2")
    assert "/rollout why unattended" in page["description"]
