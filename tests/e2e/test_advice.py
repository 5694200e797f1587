"""Advice from a recorded cluster to what people read in Slack."""

import json

import pytest

from tests.e2e.harness import Recording, running

pytestmark = pytest.mark.io


def test_a_resource_in_two_apps_names_the_other_only_where_it_may_be_seen():
    rules = json.dumps([{"channel": "#team-b", "tenants": ["tenant-b"]}, {"channel": "#salons", "sets": ["rp-salons"]}])
    channels = ["rollouts", "team-b", "salons"]
    with running(Recording("two-apps-one-deployment"), slack_channels=channels, channel_rules=rules) as (_, slack, _):
        slack.wait_for_message("also belong to Application rp-salons-tenant-a")
        assert "rp-salons-tenant-a" in slack.command("why tenant-b", channel="salons").answer().plain
        assert "also belong to another Application" in slack.command("why tenant-b", channel="team-b").answer().plain
        for words in ("why tenant-b", "status", "status tenant-b", "incidents", "blocked", "versions"):
            assert "tenant-a" not in slack.command(words, channel="team-b").answer().plain


def test_an_outage_is_posted_with_its_own_advice_and_no_revert():
    with running(Recording("admission-webhook-down").aged(60)) as (_, slack, _):
        alert = slack.wait_for_message("validate.policy.example.org cannot be called").plain
        assert "argocd app sync laundries-tenant-a" in alert
        assert "revert" not in alert.lower()
