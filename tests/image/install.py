"""One helm release of the chart, in a namespace of its own."""

import contextlib
import json
import subprocess
import sys

from tests.image import host_network
from tests.image.cluster import volume
from tests.lab.platform import unique
from tests.lab.processes import LOOPBACK
from tests.lab.programs import LabError, program
from tests.lab.slack import ONCALL, SlackStandIn
from tests.lab.waiting import wait_until

_FINALIZER = "example.org/exit-code"


class Install(contextlib.ExitStack):
    """The release and its own Slack stand-in, which the pods reach at `address`.

    No value of the chart's security context or RBAC is changed. Leaving the `with` block removes everything.
    """

    def __init__(self, cluster, address, values_files):
        super().__init__()
        self.namespace = unique("stepwatch")
        self._cluster, self._address, self._values_files = cluster, address, values_files

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.slack = slack = stack.enter_context(SlackStandIn(host=self._address))
            # Every Pod Security Standard but the privileged one forbids the node's network.
            level = "privileged" if self._address == LOOPBACK else "restricted"
            metadata = {"name": self.namespace, "labels": {"pod-security.kubernetes.io/enforce": level}}
            self._cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
            stack.callback(self._cluster.delete, "Namespace", self.namespace)
            tokens = {"STEPWATCH_SLACK_BOT_TOKEN": slack.bot_token, "STEPWATCH_SLACK_APP_TOKEN": slack.app_token}
            secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "stepwatch"}, "stringData": tokens}
            self._cluster.apply(secret, namespace=self.namespace)
            stack.enter_context(volume(self._cluster, self.namespace))
            stack.callback(self._helm, "uninstall", "stepwatch", "--ignore-not-found", "--wait", "--cascade=foreground")
            stack.push(self._explain_failure)
            self.push(stack.pop_all())
        return self

    def install(self, chart, image, include):
        slack = self.slack
        settings = {"slack_api_url": slack.api_url, "slack_channel": f"#{slack.channel().name}"}
        settings |= {"owner": ONCALL, "include": include, "store_prefix": self.namespace}
        files = [f"--values={file}" for file in self._values_files]
        self._deploy("install", chart, {"image": image, "settings": settings}, *files)
        self._wait_ready()

    def upgrade(self, chart, image):
        """Returns the exit codes of the pods that it replaced."""
        with self._kept_pods() as names:
            # With --reuse-values the new templates get the old chart's defaults, so any value added since is missing.
            self._deploy("upgrade", chart, {"image": image}, "--reuse-values")
            codes = [wait_until(lambda name=name: self._exit_code(name), f"{name} to end")[0] for name in names]
        # The Recreate strategy starts the new pod only once the old one is gone, so the finalizers go first.
        self._wait_ready()
        return codes

    def pods(self):
        return [pod for pod in self._cluster.items("Pod", self.namespace) if "deletionTimestamp" not in pod["metadata"]]

    def execute(self, *argv):
        return self._kubectl("exec", self.pods()[0]["metadata"]["name"], "--", *argv)

    def log(self):
        return self._kubectl("logs", "--selector=app.kubernetes.io/name=stepwatch", "--tail=-1")

    def _deploy(self, verb, chart, values, *flags):
        if self._address == LOOPBACK:
            arguments = (f"--post-renderer-args={word}" for word in (host_network.__file__, self._cluster.url))
            flags = (*flags, f"--post-renderer={sys.executable}", *arguments)
        self._helm(verb, "stepwatch", chart, *flags, "--values=-", stdin=json.dumps(values))

    def _wait_ready(self):
        self._kubectl("rollout", "status", "deployment/stepwatch", "--timeout=120s")
        self.slack.wait_for_connections(len(self.pods()))

    @contextlib.contextmanager
    def _kept_pods(self):
        """A finalizer keeps a deleted pod's status until it has been read."""
        names = [pod["metadata"]["name"] for pod in self.pods()]
        try:
            for name in names:
                self._cluster.patch("Pod", name, self.namespace, {"metadata": {"finalizers": [_FINALIZER]}})
            yield names
        finally:
            for name in names:
                self._cluster.patch("Pod", name, self.namespace, {"metadata": {"finalizers": None}})

    def _exit_code(self, name):
        statuses = self._cluster.get("Pod", name, self.namespace)["status"]["containerStatuses"]
        return [status["state"]["terminated"]["exitCode"] for status in statuses]

    def _explain_failure(self, failure, *_):
        if failure:
            with contextlib.suppress(LabError):
                print(self._kubectl("get", "events"), file=sys.stderr)
                print(f"The end of the bot's log:\n{self.log()[-4000:]}", file=sys.stderr)

    def _helm(self, *words, stdin=""):
        return self._run("helm", words, stdin)

    def _kubectl(self, *words):
        return self._run("kubectl", words, "")

    def _run(self, name, words, stdin):
        """Keeps the caller's environment, which the kubeconfig's credential plugin may need."""
        argv = [program(name), "--kubeconfig", self._cluster.kubeconfig, "--namespace", self.namespace, *words]
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True, check=False)
        if done.returncode:
            raise LabError(f"{name} {' '.join(map(str, words))} failed:\n{done.stdout}{done.stderr}")
        return done.stdout
