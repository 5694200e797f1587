"""Resources and Jobs beyond workloads and sync hooks, from the Kubernetes objects to the message."""

import pytest

from tests.demo.recording import FIXTURES
from tests.e2e.harness import Recording, running

pytestmark = pytest.mark.io


def overdue(name):
    return Recording(FIXTURES / "platforms" / name).aged(700)


@pytest.mark.parametrize(
    ("name", "named", "quoted"),
    [
        ("ingress-without-address", "Ingress/storefront has no address", "class nginx-public"),
        ("prune-held-by-finalizer", "KafkaTopic/legacy-orders was deleted", "strimzi.io/topic-operator"),
        ("cronjob-run-failed", "CronJob/invoice-export failed", "Permission denied (publickey)"),
        ("analysis-job-failed", "The Job of metric smoke failed", "POST /basket answered 502"),
        ("experiment-pod-crashes", "waits for an experiment", "SESSION_STORE is not set"),
        ("predelete-hook-failed", "PreDelete hook Job/final-backup failed", "runs it again"),
    ],
)
def test_the_message_names_what_blocks_and_quotes_it(name, named, quoted):
    with running(overdue(name), notice_after="0s") as (_, slack, _):
        assert named in slack.wait_for_message(quoted).plain


def test_a_custom_resource_is_quoted_and_keeps_its_one_message_through_a_restart():
    with running(overdue("certificate-not-issued")) as (cluster, slack, bot):
        alert = slack.wait_for_message("Issuing certificate as Secret does not exist")
        assert "Certificate/checkout-tls is not ready" in alert.plain and "admin-tls" not in alert.plain
        asked = len(cluster.requests)
        bot.restart()
        slack.wait_for(lambda: any(path.endswith("/checkout-tls") for path in cluster.requests[asked:]))
        answer = slack.command("status").answer()
        assert "checkout-tls" in answer.plain
        assert [message.ts for message in slack.everything() if not message.only_for] == [alert.ts]


def test_a_missing_right_is_named_with_the_object():
    with running(overdue("wave-waits-for-database"), forbidden=["clusters"]) as (_, slack, _):
        alert = slack.wait_for_message("lacks the right to get clusters.postgresql.cnpg.io")
        assert "The sync waits for Cluster/orders-db" in alert.plain
        assert "add postgresql.cnpg.io to rbac.readGroups" in alert.plain


def test_the_whole_log_of_a_cron_jobs_run_can_be_asked_for():
    with running(overdue("cronjob-run-failed")) as (_, slack, _):
        slack.wait_for_message("Permission denied (publickey)")
        answer = slack.command("logs gyms-tenant-b").answer().plain
        assert "(publickey)" in answer and "invoice-export-29972523-4gkzx-1.log" in answer
