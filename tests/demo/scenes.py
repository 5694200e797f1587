"""The two clusters that the demo can play on: a live one, and a recorded one."""

import contextlib
import os
from collections.abc import Callable

from tests.demo.recording import Recording
from tests.demo.replay import Replay
from tests.lab.lab import ATTACH, open_lab
from tests.lab.manifests import SETUP_FAILS, site
from tests.lab.platform import PATIENCE, Platform, unique
from tests.lab.programs import DEFAULT_ARGOCD, program
from tests.lab.waiting import wait_until

Progress = Callable[[str], contextlib.AbstractContextManager[object]]

TENANTS = ("tenant-a", "tenant-b", "tenant-c", "tenant-d")


class LiveScene(contextlib.ExitStack):
    about = f"Real Kubernetes and Argo CD {DEFAULT_ARGOCD} on loopback. The node and Slack are stand-ins."

    def set_up(self, progress: Progress) -> None:
        with progress("Fetching etcd, Kubernetes, Redis and Argo CD (only the first time)"):
            for name in ("etcd", "kube-apiserver", "redis-server", "argocd"):
                program(name)
        with progress("Starting the cluster and Argo CD"):
            lab = self.enter_context(open_lab())
        self.kubeconfig = lab.kubeconfig
        self.name = unique("sites") if os.environ.get(ATTACH) else "sites"
        # Argo CD's default waits grow to minutes, and a fix is picked up only by the next attempt.
        retry = {"limit": 5, "backoff": {"duration": "3s", "factor": 2, "maxDuration": "8s"}}
        self._platform = self.enter_context(Platform(lab.argocd, self.name, TENANTS, retry=retry))
        with progress("Rolling out 1.0.0 to four tenants, one step each"):
            self._platform.start(site("1.0.0", replicas=2))

    def push_bad_release(self) -> None:
        broken = {"tenant-b": site("1.1.0", SETUP_FAILS, replicas=2)}
        self._platform.release(site("1.1.0", replicas=2), broken, "Raise consent to 1.1.0")

    def push_fix(self) -> None:
        self._platform.release(site("1.1.1", replicas=2), subject="Raise consent to 1.1.1")
        wait_until(self._fix_is_in, "tenant-b to take the fix", timeout=PATIENCE, every=0.5)
        self._platform.wait_complete()

    def _fix_is_in(self) -> bool:
        """Argo CD can spend its last retry on the old result. Then this syncs by hand, as the message advises."""
        status = self._platform.status("tenant-b")
        operation = status["operationState"]
        if (operation["phase"], operation["syncResult"]["revision"]) == ("Failed", self._platform.revision):
            self._platform.sync("tenant-b")
        return status["sync"]["status"] == "Synced"


class RecordedScene(contextlib.ExitStack):
    about = "The real bot watches a replay of a recorded cluster (Argo CD 3.3.6). Slack is a stand-in."
    name = "sites"

    def set_up(self, progress: Progress) -> None:
        with progress("Loading the recording: four tenants serve 1.0.0, one step each"):
            self._replay = self.enter_context(Replay(Recording("hook-failed-1-before")))
        self.kubeconfig = self._replay.kubeconfig

    def push_bad_release(self) -> None:
        self._replay.show(Recording("hook-failed-2-retrying"))

    def push_fix(self) -> None:
        self._replay.show(Recording("hook-failed-4-recovered"))
