"""Argo CD's API server, for the tests that need its API or its CLI."""

import base64
import os
import subprocess
from typing import Self

import urllib3

from tests.lab.argocd import Installation
from tests.lab.processes import LOOPBACK, free_port, listens
from tests.lab.programs import LabError, program
from tests.lab.waiting import wait_until


class ArgoCDServer:
    """Serves plain HTTP at `url`. `token` is read-only. `process` can be stopped and started again."""

    def __init__(self, argocd: Installation) -> None:
        self._argocd = argocd
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        flags = ["--insecure", f"--address={LOOPBACK}", f"--port={self.port}"]
        flags += [f"--metrics-address={LOOPBACK}", f"--metrics-port={free_port()}"]
        flags += [f"--redis={argocd.redis}", f"--repo-server={argocd.repo_server}"]
        self.process = argocd.component("server", flags, lambda: listens(self.port))
        self.token = self._admin_token = ""

    def __enter__(self) -> Self:
        try:
            self.process.start()
            secret = wait_until(
                lambda: self._argocd.cluster.get("Secret", "argocd-initial-admin-secret", self._argocd.namespace)
            )
            login = {"username": "admin", "password": base64.b64decode(secret["data"]["password"]).decode()}
            self._admin_token = wait_until(lambda: self._token_from("session", login), "Argo CD's login", every=0.5)
            self.token = wait_until(lambda: self._token_from("account/stepwatch/token", {}), "an Argo CD token")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.stop()

    def shell(self, command: str) -> str:
        """Runs a command line as an administrator would who has `argocd` and `kubectl` set up for this lab."""
        argocd = self._argocd
        tools = [str(program("argocd", argocd.version).parent), str(program("kubectl").parent), os.environ["PATH"]]
        env = {
            "PATH": os.pathsep.join(tools),
            "HOME": str(argocd.folder),
            "KUBECONFIG": str(argocd.folder / "kubeconfig"),
            "ARGOCD_SERVER": f"{LOOPBACK}:{self.port}",
            "ARGOCD_AUTH_TOKEN": self._admin_token,
            "ARGOCD_OPTS": "--plaintext",
        }
        done = subprocess.run(["sh", "-c", command], env=env, capture_output=True, text=True, check=False, timeout=180)
        if done.returncode:
            raise LabError(f"`{command}` exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def _token_from(self, path: str, body: dict) -> str | None:
        headers = {"Authorization": f"Bearer {self._admin_token}"} if self._admin_token else {}
        try:
            response = urllib3.request("POST", f"{self.url}/api/v1/{path}", json=body, headers=headers, timeout=30)
        except urllib3.exceptions.HTTPError:
            return None
        return response.json()["token"] if response.status == 200 else None
