"""Builds the checkout's image and the release's with buildah, and pushes them."""

import io
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.lab.cluster import CHECKOUT
from tests.lab.processes import LOOPBACK
from tests.lab.programs import LabError

RELEASE = "12c8a63"
# The repository is not called stepwatch, so that no run overwrites a tag that someone deploys.
_REPOSITORY = "stepwatch-test"


@dataclass(frozen=True)
class Source:
    """A tree that holds a Dockerfile and a chart."""

    tag: str
    folder: Path

    @property
    def chart(self):
        return self.folder / "deploy" / "chart"

    @property
    def local_image(self):
        return f"localhost/{_REPOSITORY}:{self.tag}"

    def build(self, base):
        dockerfile = self.folder / "deploy" / "Dockerfile"
        _run("buildah", "bud", f"--build-arg=BASE={base}", "-f", dockerfile, "-t", self.local_image, self.folder)


CURRENT = Source("checkout", CHECKOUT)


def released(folder):
    """Unpacks the release into `folder`."""
    with tarfile.open(fileobj=io.BytesIO(_run("git", "-C", CHECKOUT, "archive", RELEASE))) as tar:
        tar.extractall(folder, filter="data")
    return Source(RELEASE, folder)


class Registry:
    """Nodes pull from `name`. This machine pushes to `push_to`, which is the same registry."""

    def __init__(self, name, push_to):
        self.repository = f"{name}/{_REPOSITORY}"
        self._push_to = push_to or name

    def push(self, source, tag=""):
        """Returns the image's digest."""
        plain_http = self._push_to.startswith((f"{LOOPBACK}:", "localhost:"))
        target = f"docker://{self._push_to}/{_REPOSITORY}:{tag or source.tag}"
        with tempfile.TemporaryDirectory() as folder:
            digest = Path(folder) / "digest"
            _run(
                "buildah", "push", f"--tls-verify={not plain_http}", "--digestfile", digest, source.local_image, target
            )
            return digest.read_text()


def _run(*argv):
    try:
        done = subprocess.run(argv, capture_output=True, check=False)
    except FileNotFoundError:
        raise LabError(f"{argv[0]} is not installed.") from None
    if done.returncode:
        output = done.stderr.decode(errors="replace")[-3000:]
        raise LabError(f"{' '.join(map(str, argv))} failed:\n{output}")
    return done.stdout
