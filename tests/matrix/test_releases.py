"""Each way in which a release ends, on real Argo CD."""

import pytest

from tests.lab.manifests import SETUP_FAILS, service, site, workload
from tests.lab.node.script import Script
from tests.lab.platform import NO_RETRY, PATIENCE, Platform, unique
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot, only
from tests.releases.seen import cards, wait_for_card

pytestmark = [pytest.mark.matrix, pytest.mark.timeout(600)]


def test_a_clean_release_a_fix_a_revert_and_two_commits_in_quick_succession(lab):
    with Platform(lab.argocd, unique("sites"), retry=NO_RETRY) as platform, SlackStandIn() as slack:
        name = platform.name

        def shown(text):
            """With several cards in a minute, a later release may be a line of an earlier card."""
            return wait_for_card(slack, text, timeout=PATIENCE).plain

        def get_stuck(version):
            platform.release(site(version), {"tenant-b": site(version, SETUP_FAILS)})
            shown("see the incident")
            platform.wait_failed("tenant-b")

        platform.start(site("1.0.0"))
        with Bot(lab.kubeconfig, slack, include=only(platform), release_cards=True) as bot:
            platform.release(site("1.0.0"), subject="Change nothing")
            platform.release(site("1.1.0"))
            clean = shown(f"{name} 1.1.0 serves on all 2 tenants")
            assert ("1.0.0 → 1.1.0" in clean, "about" in clean, len(cards(slack))) == (True, False, 1)
            platform.wait_complete()

            get_stuck("1.2.0")
            fix = platform.release(site("1.2.1"))
            assert f"Fix: {fix[:7]}" in shown(f"{name} 1.2.1 serves on all 2 tenants")
            platform.wait_complete()

            get_stuck("1.3.0")
            platform.release(site("1.2.1"))
            shown(f"{name} was reverted, and is back on 1.2.1")

            # Argo CD can carry the results of a running sync into the next, which then applies nothing. So the second
            # commit comes between two syncs, while pods that are slow to start hold the first step.
            first = platform.release([workload("1.4.0", Script(ready_after=60)), service()])
            platform.wait("tenant-a", lambda status: status["history"][-1]["revision"] == first)
            platform.wait("tenant-a", lambda status: status["operationState"]["phase"] == "Succeeded")
            slack.command(f"follow {first[:7]}").answer()
            platform.release(site("1.5.0"))
            shown(f"{name} 1.5.0 serves on all 2 tenants")
            shown("was superseded")
            (direct,) = slack.wait_for(slack.direct_messages)
            assert (f"{name} 1.5.0 serves" in direct.plain, f"superseded {first[:7]}" in direct.plain) == (True, True)
            assert bot.output.count('"outcome": "running"') == 5
