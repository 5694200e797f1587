"""The chart, through the real helm."""

import json
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.lab.programs import program

DEPLOY = Path(__file__).parents[2] / "deploy"
CHART = DEPLOY / "chart"


class HelmError(Exception):
    pass


def helm(*words, stdin=""):
    """With none of the developer's own clusters or plugins."""
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [program("helm"), *words], input=stdin, env={"HOME": home}, capture_output=True, text=True, check=False
        )
    if done.returncode:
        raise HelmError(done.stderr + done.stdout)
    return done.stdout


def render(example="single", values=None, *, release="stepwatch", namespace="stepwatch"):
    """`values`, as YAML text or a dict, go on top of one of the examples in ci/."""
    text = values if isinstance(values, str) else json.dumps(values or {})
    words = ["template", release, CHART, "--namespace", namespace, *_values(example)]
    return [obj for obj in yaml.safe_load_all(helm(*words, stdin=text)) if obj]


def install(cluster, namespace, example, values):
    words = ["upgrade", "--install", "stepwatch", CHART, "--namespace", namespace, *_values(example)]
    # Loading the cluster's whole schema is most of helm's time. A test of its own has the API server check the fields.
    helm(*words, "--disable-openapi-validation", "--kubeconfig", cluster.kubeconfig, stdin=json.dumps(values))


def uninstall(cluster, namespace):
    helm("uninstall", "stepwatch", "--namespace", namespace, "--ignore-not-found", "--kubeconfig", cluster.kubeconfig)


def of_kind(objects, kind):
    return [obj for obj in objects if obj["kind"] == kind]


def one(objects, kind):
    (found,) = of_kind(objects, kind)
    return found


def grants(roles):
    return {
        (group, resource, verb)
        for role in roles
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def _values(example):
    return ["--values", CHART / "ci" / f"{example}-values.yaml", "--values", "-"]
