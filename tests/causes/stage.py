"""Plays scenarios side by side on the lab, while one fleet watches them all and the product judges.

A scenario spends most of its time waiting for Argo CD, so they run in threads. Each is still its own test, which
waits for the outcome.
"""

import contextlib
import threading
import time
from collections import defaultdict

import pytest

from bot.cli.reports import follow
from bot.cluster.snapshot.writing import write_snapshot
from bot.diagnosis.policy import Policy
from bot.model.causes import Cause
from bot.model.report import Severity, State
from tests.lab.argocd import ArgoCD
from tests.lab.manifests import service, workload
from tests.lab.platform import NO_RETRY, Platform, unique
from tests.lab.waiting import wait_until

A, B, C = "tenant-a", "tenant-b", "tenant-c"
OLD, NEW = "1.0.0", "1.1.0"

# The stall time stays long, so that a slow machine is not taken for a stall; `Stage.lose_patience` shortens it.
POLICY = Policy(stall_after=600, grace=4, hook_grace=4)
_PATIENCE = 180
_STEADY_FOR = 2
# On a busy machine Argo CD really is later than the short grace above.
_LATENESS = (Cause.HOOK_RESULT_UNSEEN, Cause.SET_STATUS_LAGS, Cause.SYNC_NOT_STARTED)


def side_by_side(scenario):
    """Makes a test of a function of a `Stage`."""

    @pytest.mark.timeout(900)
    def test(outcomes):
        outcomes[scenario].result()

    test.scenario = scenario
    return test


def web(version, *others, **fields):
    return [workload(version, **fields), service(), *others]


class Audience:
    """Keeps the newest report, and every fault that was ever laid at an app's door."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.report = None
        self.blamed = defaultdict(dict)
        self._failure = None
        self._leaving = False
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self):
        self.fleet.start()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._leaving = True
        self._thread.join()
        self.fleet.close()

    def rollout(self, name):
        if self._failure:
            raise RuntimeError("Judging ended with an error.") from self._failure
        return {rollout.name: rollout for rollout in (self.report.rollouts if self.report else ())}[name]

    def _follow(self):
        try:
            for report in follow(self.fleet, POLICY):
                self.report = report
                for rollout in report.rollouts:
                    # Also lateness, unless it lasts until the scenario's own fault is found.
                    if all(finding.cause is Cause.STILL_OUT_OF_SYNC for finding in rollout.findings):
                        continue
                    for finding in rollout.findings:
                        if finding.severity is Severity.FAULT and finding.cause not in _LATENESS:
                            self.blamed[finding.app][finding.cause] = finding
                if self._leaving:
                    return
        except Exception as error:
            self._failure = error


class Stage(contextlib.ExitStack):
    """One scenario's share of the lab. What it sets up is deleted when the scenario ends."""

    def __init__(self, lab, audience, name, labels, evidence, admin):
        super().__init__()
        self.lab, self.audience, self._admin = lab, audience, admin
        self._name, self._labels, self._evidence = name, labels, evidence

    def platform(self, tenants=(A, B), *, argocd=None, **fields):
        fields.setdefault("retry", NO_RETRY)
        platform = Platform(argocd or self.lab.argocd, unique(self._name), tenants, **fields)
        platform.application_set["metadata"]["labels"] |= self._labels
        return self.enter_context(platform)

    def own_argocd(self, **fields):
        """For a scenario that stops a controller or needs other flags."""
        namespace = unique("argocd")
        self.callback(self.lab.cluster.delete, "Namespace", namespace)
        return self.enter_context(ArgoCD(self.lab.cluster, namespace, **fields))

    def break_first_tenant(self, manifests, *, before=None, **fields):
        """Two tenants serve the old version. Then the first is given `manifests`, and the second a good release."""
        platform = self.platform(**fields)
        platform.start(web(OLD), {A: before or web(OLD)})
        platform.release(web(NEW), {A: manifests})
        return platform

    def lose_patience(self, platform):
        self.annotate(platform, {"stepwatch.io/stall-after": "3s"})

    def regain_patience(self, platform):
        self.annotate(platform, {"stepwatch.io/stall-after": None})

    def annotate(self, platform, annotations):
        change = {"metadata": {"annotations": annotations}}
        platform.hub.patch("ApplicationSet", platform.name, platform.argocd.namespace, change)

    def holds(self, name, check):
        """Waits until the assertions in `check(rollout)` hold and go on holding, and returns that rollout."""
        wait_until(lambda: self.audience.rollout(name), f"{name} to be in the report")
        deadline, since = time.monotonic() + _PATIENCE, None
        while True:
            rollout = self.audience.rollout(name)
            try:
                check(rollout)
            except AssertionError as error:
                since = None
                if time.monotonic() > deadline:
                    error.add_note(self._keep_evidence(rollout))
                    raise
            else:
                since = since or self.audience.report.at
                if self.audience.report.at >= since + _STEADY_FOR:
                    return rollout
            time.sleep(0.2)

    def expect(
        self, platform, cause, *, tenant=A, state=State.STALLED, step=1, blocked=(B,), about="", says="", quotes=""
    ):
        """Returns the first finding, once the whole verdict is right. A `tenant` of None means the set itself.

        `about` starts the finding's object, `says` is in its summary or excerpt, and `quotes` is in its excerpt.
        """
        app = tenant and platform.app(tenant)

        def check(rollout):
            assert [(finding.app, finding.cause) for finding in rollout.findings][:1] == [(app, cause)]
            assert (rollout.state, rollout.step) == (state, step)
            assert rollout.blocked == tuple(map(platform.app, blocked))
            finding = rollout.findings[0]
            assert finding.object.startswith(about)
            assert says in f"{finding.summary}\n{finding.excerpt}"
            assert quotes in finding.excerpt
            assert finding.next_step

        finding = self.holds(platform.name, check).findings[0]
        for waiting in map(platform.app, blocked):
            assert not self.audience.blamed[waiting], f"{waiting} only waited its turn"
        return finding

    def expect_quiet(self, platform, state, *, step=None, blocked=()):
        def check(rollout):
            assert rollout.findings == ()
            assert (rollout.state, rollout.step) == (state, step)
            assert rollout.blocked == tuple(map(platform.app, blocked))

        return self.holds(platform.name, check)

    def run(self, command):
        """Runs a finding's command as it is written, with the real `argocd` and `kubectl`."""
        assert command
        return self._admin().shell(command)

    def expect_last_word(self, platform, cause, **verdict):
        """As `expect`, once Argo CD has stopped trying, so that the finding's command can run."""
        self.expect(platform, cause, **verdict)

        def check(rollout):
            assert [f.retry and f.retry.will_retry for f in rollout.findings][:1] == [False]

        return self.holds(platform.name, check).findings[0]

    def expect_recovery(self, platform, version=NEW):
        rollout = self.expect_quiet(platform, State.COMPLETE)
        assert {served for tenant in rollout.tenants for served, _ in tenant.serving} == {version}

    def tenant(self, platform, name):
        return next(tenant for tenant in self.audience.rollout(platform.name).tenants if tenant.name == name)

    def _keep_evidence(self, rollout):
        folder = self._evidence / self._name
        write_snapshot(folder, self.audience.fleet.capture([tenant.key for tenant in rollout.tenants]))
        findings = "".join(f"\n  {finding}" for finding in rollout.findings)
        return f"{rollout.state} at step {rollout.step}, blocking {rollout.blocked}{findings}\nSnapshot: {folder}"
