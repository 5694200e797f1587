"""Argo CD and stepwatch as users run them: default retries, wave delay, polling and patience."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.causes.stage import NEW, OLD, A, B, side_by_side
from tests.lab.argocd_server import ArgoCDServer
from tests.lab.manifests import SETUP_FAILS, site
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot, only, stepwatch

pytestmark = pytest.mark.advice

CAUSE = "config/system/settings.php is not writable."


def with_defaults(stage, tenants=(A, B)):
    platform = stage.platform(tenants, argocd=stage.own_argocd(default_timings=True), retry=None)
    platform.start(site(OLD))
    slack = stage.enter_context(SlackStandIn())
    stage.enter_context(Bot(platform.hub.kubeconfig, slack, include=only(platform)))
    return platform, slack


def gate(platform, *words):
    return stepwatch(platform.hub.kubeconfig, "wait", platform.name, *words, timeout=480, include=only(platform))


def alerts(slack):
    return [message for message in slack.messages() if "🔴" in "".join(m.plain for m in (*message.earlier, message))]


@side_by_side
def test_one_alert_lasts_through_all_default_retries_and_its_command_works(stage):
    platform, slack = with_defaults(stage)
    admin = stage.enter_context(ArgoCDServer(platform.argocd))
    platform.release(site(NEW), {A: site(NEW, SETUP_FAILS)})
    alert = slack.wait_for_message(CAUSE, timeout=120)
    assert re.search(r"will retry \d more times", slack.current(alert).plain)
    slack.wait_for(lambda: "will not try again" in slack.current(alert).plain, 600, "the last retry")
    assert platform.status(A)["operationState"]["retryCount"] == 5

    platform.mend(A)
    admin.shell(re.search(r"argocd app sync [\w-]+", slack.current(alert).plain)[0])
    slack.wait_for(lambda: "Resolved" in slack.current(alert).plain, 120, "the incident to be resolved")
    assert [message.ts for message in alerts(slack)] == [alert.ts]


@side_by_side
def test_gate_of_a_revert_outwaits_the_retries_of_the_bad_commit(stage):
    platform, slack = with_defaults(stage)
    bad = platform.release(site(NEW), {B: site(NEW, SETUP_FAILS)})
    assert gate(platform, "--revision", bad).returncode == 1
    revert = platform.commit(site(OLD), subject="Revert")
    with ThreadPoolExecutor() as pool:
        gates = [pool.submit(gate, platform, *words) for words in (["--revision", revert], ["--version", OLD])]
        platform.refresh()
        for done in (future.result() for future in gates):
            assert done.returncode == 0, done.stdout + done.stderr
    pods = [pod for tenant in (A, B) for pod in platform.objects("Pod", tenant) if "web" in pod["metadata"]["name"]]
    assert {pod["spec"]["containers"][0]["image"].rpartition(":")[2] for pod in pods} == {OLD}
    assert len(alerts(slack)) == 1


@side_by_side
def test_commit_that_argocd_finds_by_polling_passes_the_gate_without_an_alert(stage):
    platform, slack = with_defaults(stage, [A])
    done = gate(platform, "--revision", platform.commit(site(NEW)))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Argo CD is at" in done.stdout
    assert alerts(slack) == []
