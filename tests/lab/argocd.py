"""One real Argo CD in one namespace of a cluster. Several can share a cluster, each with its own version and flags."""

import base64
import json
import secrets
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from tests.lab.api import Api, write_kubeconfig
from tests.lab.manifests import argo_definition, config_map, project
from tests.lab.processes import LOOPBACK, Process, free_port, listens
from tests.lab.programs import DEFAULT_ARGOCD, program
from tests.lab.redis_server import RedisServer
from tests.lab.waiting import wait_until

PART_OF = {"app.kubernetes.io/part-of": "argocd"}
UI_URL = "https://argocd.example.org"


def install_definitions(cluster: Api, namespace: str = "argocd") -> None:
    """Gives a cluster Argo CD's kinds and settings, and starts no controller."""
    kinds = {"Application": False, "AppProject": False, "ApplicationSet": True}
    cluster.apply(*(argo_definition(kind, status=status) for kind, status in kinds.items()))
    for kind in kinds:
        wait_until(lambda kind=kind: cluster.items(kind) is not None, f"the {kind} kind")
    cluster.create_namespace(namespace)
    secret = _secret("argocd-secret", {"server.secretkey": secrets.token_hex(16)}, PART_OF)
    settings = config_map("argocd-cm", {"url": UI_URL, "accounts.stepwatch": "apiKey"}, labels=PART_OF)
    rights = config_map("argocd-rbac-cm", {"policy.csv": "g, stepwatch, role:readonly"}, labels=PART_OF)
    cluster.apply(secret, settings, rights, project("default"), namespace=namespace)


class Installation:
    """An Argo CD that runs, here or in another process."""

    default_timings = False

    def __init__(self, cluster: Api, folder: Path) -> None:
        facts = json.loads((folder / "argocd.json").read_text())
        self.cluster, self.folder = cluster, folder
        self.namespace: str = facts["namespace"]
        self.version: str = facts["version"]
        self.redis: str = facts["redis"]
        self.repo_server: str = facts["repo_server"]

    def add_cluster(self, spoke: Api) -> None:
        """Lets apps deploy to another cluster, by its URL or its name."""
        trust = {"caData": base64.b64encode(spoke.ca_pem.encode()).decode()}
        config = json.dumps({"bearerToken": spoke.token, "tlsClientConfig": trust})
        data = {"name": spoke.name, "server": spoke.url, "config": config}
        secret = _secret(f"cluster-{spoke.name}", data, {"argocd.argoproj.io/secret-type": "cluster"})
        self.cluster.apply(secret, namespace=self.namespace)

    def remove_cluster(self, spoke: Api) -> None:
        self.cluster.delete("Secret", f"cluster-{spoke.name}", self.namespace)

    def component(self, name: str, flags: Sequence[object], ready: Callable[[], object] = lambda: True) -> Process:
        """The `argocd` binary is every component; an environment variable picks one."""
        env = {
            # The default is one path in /tmp, which only its first user may replace. A socket's path must be short.
            "ARGOCD_ASK_PASS_SOCK": "askpass.sock",
            "ARGOCD_BINARY_NAME": f"argocd-{name}",
            "ARGOCD_FAKE_IN_CLUSTER": "true",  # Makes kubernetes.default.svc mean the kubeconfig's cluster.
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_PLUGINSOCKFILEPATH": str(self.folder / "tmp"),
            **({} if self.default_timings else {"ARGOCD_SYNC_WAVE_DELAY": "0"}),
            "GOGC": "400",  # Each sync parses the API's schema anew, so collecting garbage is most of its work.
            "GOMEMLIMIT": "1GiB",
            "KUBECONFIG": str(self.folder / "kubeconfig"),
            "TMPDIR": str(self.folder / "tmp"),
        }
        argv = [program("argocd", self.version), *flags, "--loglevel=warn"]
        return Process(argv, self.folder / f"{name}.log", env=env, ready=ready)

    def notifications(self, config: Mapping[str, str], slack_token: str) -> Process:
        """Argo CD Notifications, not yet started. `config` is its ConfigMap, and must name the stand-in's `apiURL`."""
        self.cluster.apply(
            config_map("argocd-notifications-cm", dict(config)),
            _secret("argocd-notifications-secret", {"slack-token": slack_token}),
            namespace=self.namespace,
        )
        port = free_port()
        flags = [f"--argocd-repo-server={self.repo_server}", f"--metrics-port={port}", f"--namespace={self.namespace}"]
        return self.component("notifications", flags, lambda: listens(port))


class ArgoCD(Installation):
    """`app_controller`, `set_controller` and `repos` can each be stopped and started again."""

    def __init__(
        self,
        cluster: Api,
        namespace: str = "argocd",
        version: str = DEFAULT_ARGOCD,
        *,
        progressive_syncs: bool = True,
        controller_flags: Sequence[str] = (),
        default_timings: bool = False,
    ) -> None:
        self.default_timings = default_timings
        self._scratch = tempfile.TemporaryDirectory(prefix=f"stepwatch-{namespace}-", ignore_cleanup_errors=True)
        folder = Path(self._scratch.name)
        (folder / "tmp").mkdir()
        write_kubeconfig(folder / "kubeconfig", cluster.context(), namespace=namespace)
        self._cache, repo_port = RedisServer(), free_port()
        facts = {"namespace": namespace, "version": version}
        facts |= {"redis": f"{LOOPBACK}:{self._cache.port}", "repo_server": f"{LOOPBACK}:{repo_port}"}
        (folder / "argocd.json").write_text(json.dumps(facts))
        super().__init__(cluster, folder)

        flags = [f"--address={LOOPBACK}", f"--port={repo_port}", f"--redis={self.redis}"]
        flags += [f"--metrics-address={LOOPBACK}", f"--metrics-port={free_port()}"]
        self.repos = self.component("repo-server", flags, lambda: listens(repo_port))
        metrics = free_port()
        flags = [f"--redis={self.redis}", f"--repo-server={self.repo_server}", f"--metrics-port={metrics}"]
        self.app_controller = self.component(
            "application-controller", [*flags, *controller_flags], lambda: listens(metrics)
        )
        self._progressive_syncs = str(progressive_syncs).lower()
        self.set_controller = self._set_controller()

    def __enter__(self) -> Self:
        try:
            self._cache.start()
            self.repos.launch()
            install_definitions(self.cluster, self.namespace)
            self._publish_flag()
            self.app_controller.launch()
            for part in (self.set_controller, self.app_controller, self.repos):
                part.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, failure: object = None, *_: object) -> None:
        for part in (self.set_controller, self.app_controller, self.repos):
            if failure and part.crashed:  # Its log is about to go, and the failure itself is only a timeout.
                print(f"Argo CD's {part.log.stem} had ended:\n{part.last_words}", file=sys.stderr)
            part.stop()
        self._cache.__exit__()
        self._scratch.cleanup()

    def _set_controller(self) -> Process:
        probes = free_port()
        flags = [f"--argocd-repo-server={self.repo_server}", f"--enable-progressive-syncs={self._progressive_syncs}"]
        flags += [f"--probe-addr={LOOPBACK}:{probes}", "--metrics-addr=0", f"--webhook-addr={LOOPBACK}:{free_port()}"]
        return self.component("applicationset-controller", flags, lambda: listens(probes))

    def _publish_flag(self) -> None:
        """In a real installation this ConfigMap is where the flag comes from."""
        data = {"applicationsetcontroller.enable.progressive.syncs": self._progressive_syncs}
        self.cluster.apply(config_map("argocd-cmd-params-cm", data, labels=PART_OF), namespace=self.namespace)


def _secret(name: str, data: dict, labels: dict | None = None) -> dict:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "labels": labels or {}},
        "stringData": data,
    }
