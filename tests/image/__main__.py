"""Builds the image, installs the chart, plays an incident, and upgrades from the release with an incident open.

It needs buildah, and a throwaway cluster that runs Argo CD with progressive syncs. The bot's pod talks only to that
cluster and to the stand-in for Slack, which this command starts.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import urllib3

from tests.image import images
from tests.image.cluster import VERSIONS, GivenCluster, tenants
from tests.image.install import Install
from tests.image.scenario import Scenario, say
from tests.lab.processes import LOOPBACK
from tests.lab.programs import LabError, program


def parse(argv=None):
    parser = argparse.ArgumentParser(prog="python -m tests.image", description=__doc__)
    add = parser.add_argument
    add("--kubeconfig", default="", help="its current context is used, and needs an administrator's rights")
    add("--registry", default="", help="where the nodes pull from, without a login")
    add("--base", default="", help="an image with Python 3.11 or newer, such as python:3.11-slim")
    add("--push-to", default="", help="the registry's address on this machine, if it differs; loopback uses HTTP")
    add(
        "--address",
        default=LOOPBACK,
        help="where pods reach this machine. By default this machine is the only node, and the bot shares its network",
    )
    add("--argocd-namespace", default="argocd")
    add("--values", action="append", default=[], metavar="FILE", help="more values for the chart, such as Redis's")
    add("--only", choices=["build", "play"], help="for a cluster whose network has no way to the package index")
    args = parser.parse_args(argv)
    needed = {"build": ["base"], "play": ["kubeconfig", "registry"], None: ["kubeconfig", "registry", "base"]}
    if missing := [name for name in needed[args.only] if not getattr(args, name)]:
        parser.error("give " + " and ".join(f"--{name} ({name.upper()}= for make)" for name in missing))
    return args


def build(base, sources):
    for source in sources:
        source.build(base)
        say(f"Built {source.local_image}")
    # These are installed on first use, which may be impossible where the cluster is.
    program("helm")
    program("kubectl")


def play(args, cluster, release):
    registry = images.Registry(args.registry, args.push_to)
    digests = {source: registry.push(source) for source in (images.CURRENT, release)}
    for version in VERSIONS:
        registry.push(images.CURRENT, version)
    say(f"Pushed to {registry.repository}")
    with tenants(cluster, args.argocd_namespace, args.address) as platform:
        scenario = Scenario(platform, registry.repository, digests)
        scenario.start()
        with Install(cluster, args.address, args.values) as install:
            scenario.new_install(install)
        with Install(cluster, args.address, args.values) as install:
            scenario.upgrade(install, release)
    say("Passed")


def main():
    args = parse()
    # The cluster is tried first, so that a wrong kubeconfig costs no build.
    if cluster := args.only != "build" and GivenCluster(Path(args.kubeconfig)):
        cluster.get("AppProject", "default", args.argocd_namespace)
    with tempfile.TemporaryDirectory(prefix="stepwatch-release-") as folder:
        release = images.released(Path(folder))
        if args.only != "play":
            build(args.base, (images.CURRENT, release))
        if cluster:
            play(args, cluster, release)


if __name__ == "__main__":
    try:
        main()
    except (LabError, OSError, urllib3.exceptions.HTTPError) as error:
        sys.exit(f"Failed: {error}")
