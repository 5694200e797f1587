"""The dashboard's queries in a real Prometheus, which scrapes the real bot during a recorded incident."""

import contextlib
import json
import re
from string import Template

import pytest

from bot.model.base import Kind
from bot.model.report import BlindSpot, Report
from bot.model.world import Coverage
from tests.deploy.chart import DEPLOY
from tests.deploy.prometheus import prometheus
from tests.e2e.harness import Recording, running
from tests.e2e.pushed import pushed
from tests.lab.waiting import wait_until
from tests.service.scraping import metric, serving, well

pytestmark = pytest.mark.lab

JOB = "stepwatch"
DASHBOARD = json.loads((DEPLOY / "grafana-dashboard.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Three installs: `stuck` is a real bot that is scraped twice, as two replicas would be, `served` is a real bot
    that sees a release through, and `blind` is a stand-in."""
    blind = well()
    blind.loop.report = Report(0, blind_spots=(BlindSpot("eu", Kind.POD, Coverage.STALE),))
    blind.notifier.outbox_size = 7
    with contextlib.ExitStack() as stack:
        _, slack, bot = stack.enter_context(running("hook-failed-3-failed"))
        slack.mention("ack", thread=slack.wait_for_message("is not writable"))
        wait_until(lambda: metric(bot, "incident_acked") == [1] and metric(bot, "outbox_size") == [0], "the ack")
        served = stack.enter_context(running("hook-failed-1-before"))
        replicas = [("stuck", "one", bot.url), ("stuck", "two", bot.url), ("served", "one", served.bot.url)]
        replicas.append(("blind", "one", stack.enter_context(serving(blind))))
        targets = [
            {"targets": [url.removeprefix("http://")], "labels": {"namespace": namespace, "job": JOB, "instance": name}}
            for namespace, name, url in replicas
        ]
        ask = stack.enter_context(prometheus(tmp_path_factory.mktemp("prometheus"), targets))
        twice = "count_over_time(stepwatch_ready[1m]) >= 2"
        wait_until(lambda: len(ask("query", query=twice)["result"]) == len(replicas), "two scrapes, which a rate needs")
        served.cluster.show(pushed())
        served.cluster.show(Recording("hook-failed-2-retrying"))
        served.slack.wait_for_message("is not writable")
        served.cluster.show(Recording("hook-failed-4-recovered"))
        ended = (
            "stepwatch_last_release_duration_seconds and on (namespace) stepwatch_release_duration_seconds_count > 0"
        )
        wait_until(lambda: ask("query", query=ended)["result"], "the release to end")
        yield ask


def fill(query, namespace):
    return Template(query).substitute(namespace=namespace, job=JOB, __rate_interval="1m")


def results(ask, target, namespace="stuck"):
    return ask("query", query=fill(target["expr"], namespace))["result"]


def shown(ask, title, namespace="stuck"):
    """The values of each of a panel's queries, without the zeros of a graph."""
    panel = PANELS[title]
    values = [[float(series["value"][1]) for series in results(ask, each, namespace)] for each in panel["targets"]]
    return [sorted(filter(None, each)) for each in values] if panel["type"] == "timeseries" else values


@pytest.mark.parametrize("title", PANELS)
def test_every_query_finds_series_with_the_labels_that_its_legend_names(ask, title):
    for target in PANELS[title]["targets"]:
        found = [series for install in ("stuck", "served", "blind") for series in results(ask, target, install)]
        assert any(series["value"][1] != "NaN" for series in found), target["expr"]
        legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        assert all(legend <= series["metric"].keys() for series in found)
        assert results(ask, target, "another-install") == []


def test_the_panels_show_the_incident_once_however_many_replicas_report_it(ask):
    wanted = {
        "Stalled sets": [[1]],
        "Tenants down": [[0]],
        "Open incidents": [[1]],
        "Where sets are stalled": [[2], [2], [0]],
        "Sets by state": [[1]],
        "Tenants by verdict": [[1, 3]],
        "Faults by cause": [[1]],
        "Replicas": [[2], [2], [2], [2]],
        "Unsent messages": [[]],
    }
    assert {title: shown(ask, title) for title in wanted} == wanted
    (_age,), *acked_muted_mending = shown(ask, "Incidents")
    assert acked_muted_mending == [[1], [0], [0]]
    assert shown(ask, "Unsent messages", "blind") == [[7]]
    assert shown(ask, "Where sets are stalled", "blind") == [[], [], []]


def test_the_panels_show_a_release_while_it_runs_and_its_durations_once_it_ends(ask):
    (_seconds,), *serving_and_pending = shown(ask, "Running releases")
    assert serving_and_pending == [[1], [3]]
    assert shown(ask, "Running releases", "served") == [[], [], []]
    (steps,) = PANELS["Steps of the last release"]["targets"]
    assert sorted(series["metric"]["step"] for series in results(ask, steps, "served")) == ["1", "2", "3", "4"]
    (median,), (slowest_tenth,) = shown(ask, "Time to serve", "served")
    assert 0 < median < slowest_tenth


def test_the_variables_offer_each_install(ask):
    offered = {}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", fill(variable["query"], "stuck")).groups()
            offered[variable["name"]] = ask(f"label/{label}/values", **{"match[]": selector})
    assert offered == {"namespace": ["blind", "served", "stuck"], "job": [JOB]}
