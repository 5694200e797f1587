"""The failed hook, played twice: to a new install, and across an upgrade from the release."""

import re
import time

from tests.image.cluster import VERSIONS, site
from tests.image.images import CURRENT
from tests.lab.programs import LabError
from tests.lab.slack import SUPPORT
from tests.lab.stepwatch import only

_OLD, _BROKEN, _FIXED = VERSIONS
_STARTED = time.monotonic()


def say(text):
    print(f"{time.monotonic() - _STARTED:4.0f} s  {text}", flush=True)


def check(claim, holds, seen):
    if not holds:
        raise LabError(f"Expected that {claim}, but saw:\n{seen}")
    say(f"ok: {claim}")


class Scenario:
    """`digests` has the digest of each `Source` in `repository`."""

    def __init__(self, platform, repository, digests):
        self._platform, self._repository, self._digests = platform, repository, digests

    def start(self):
        self._platform.start(site(self._repository, _OLD))
        say(f"Argo CD has rolled {_OLD} out to the tenants")

    def new_install(self, install):
        self._install(install, CURRENT)
        _check_confinement(install)
        alert = self._break_release(install.slack)
        _check_answers(install.slack, alert)
        self._fix_release(install.slack, alert)
        _check_health(install)

    def upgrade(self, install, release):
        slack = install.slack
        self._install(install, release)
        alert = self._break_release(slack)
        slack.mention("ack", thread=alert, user=SUPPORT)
        slack.wait_for(lambda: SUPPORT in slack.current(alert).mentions, what="the ack")

        exit_codes = install.upgrade(CURRENT.chart, self._image(CURRENT))
        check("the old pods stop cleanly", set(exit_codes) == {0}, exit_codes)
        self._check_image(install, CURRENT)
        acked = re.findall(r"^stepwatch_incident_acked\{.* (.*)", _metrics(install), re.MULTILINE)
        check("the incident is still open and acked", acked == ["1.0"], acked)
        _check_answers(slack, alert)
        self._fix_release(slack, alert)
        _check_health(install)

    def _image(self, source):
        return {"repository": self._repository, "digest": self._digests[source]}

    def _install(self, install, source):
        install.install(source.chart, self._image(source), only(self._platform))
        self._check_image(install, source)

    def _check_image(self, install, source):
        images = {pod["status"]["containerStatuses"][0]["imageID"].partition("@")[2] for pod in install.pods()}
        check(f"the image {source.tag} runs and is ready", images == {self._digests[source]}, images)

    def _break_release(self, slack):
        failing = {"tenant-b": site(self._repository, _BROKEN, fails=True)}
        self._platform.release(site(self._repository, _BROKEN), failing)
        alert = slack.wait_for_message("settings.php is not writable", timeout=120)
        named = all(words in alert.plain for words in ("stuck at step 2 of 3", "tenant-b", "tenant-c"))
        check("the alert has the step, the hook's error and who waits", named, alert.plain)
        self._platform.wait_failed("tenant-b")
        return alert

    def _fix_release(self, slack, alert):
        self._platform.release(site(self._repository, _FIXED))
        self._platform.wait_complete()
        slack.wait_for(lambda: "Resolved" in slack.current(alert).plain, 120, "the alert to be resolved")
        # Deleted messages count too, since a duplicate that was removed has still notified everyone.
        posts = [message for message in slack.everything() if not message.thread_ts and not message.only_for]
        one = [post.ts for post in posts] == [alert.ts]
        check("the incident was one message, which is resolved", one, [post.plain for post in posts])


def _check_confinement(install):
    """Reads what the kernel enforces on the bot's process, not what the manifest asks for."""
    status = dict(re.findall(r"^(\w+):\s*(\S+)", install.execute("cat", "/proc/1/status"), re.MULTILINE))
    wanted = {"Uid": "65532", "Gid": "65532", "CapBnd": "0" * 16, "NoNewPrivs": "1", "Seccomp": "2"}
    check("the bot is not root, has no capabilities and is under seccomp", wanted.items() <= status.items(), status)
    mounts = install.execute("cat", "/proc/1/mounts")
    check("its root filesystem is read-only", re.search(r"^\S+ / \S+ ro\b", mounts, re.MULTILINE), mounts)


def _check_answers(slack, alert):
    # The bot understands a whole sentence only if vocabulary.toml is in the image.
    for question, wanted in {"what broke": "not writable", "logs": "not writable", "events": "Job/setup"}.items():
        answer = slack.mention(question, thread=alert).answer().plain
        check(f"the bot answers {question!r}", wanted in answer, answer)
    answer = slack.command("versions").answer().plain
    check("it knows the version that tenant-a serves", _BROKEN in answer, answer)


def _check_health(install):
    doctor = install.execute("stepwatch", "doctor")
    check("doctor passes in the pod", doctor.splitlines()[-1] == "Ready to run.", doctor)
    log = install.log()
    problems = re.search('Traceback|[Ff]orbidden|message_recovered|"level": ?"(warning|error|critical)"', log)
    check("the log has no warning, and no right was missing", not problems, log)
    restarts = [pod["status"]["containerStatuses"][0]["restartCount"] for pod in install.pods()]
    check("no pod has restarted", not any(restarts), restarts)


def _metrics(install):
    fetch = "import urllib3; print(urllib3.request('GET', 'http://127.0.0.1:8080/metrics').data.decode())"
    return install.execute("python", "-c", fetch)
