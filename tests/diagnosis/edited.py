"""Diagnoses a recording that a test has edited, by way of a snapshot as kubectl would save it."""

import json
import tempfile
from pathlib import Path

from bot.cli import gate
from bot.cli.revisions import RevisionTracker
from bot.views.names import TenantApps
from tests.diagnosis.test_recorded import report


class Diagnosed:
    """Tenants are named by their last letter."""

    def __init__(self, recording, after="30m"):
        with tempfile.TemporaryDirectory() as name:
            self.report = report(recording.save(Path(name)), after)
        self.rollout = next(r for r in self.report.rollouts if r.kind == "ApplicationSet")
        self.state = self.rollout.state
        self.tenants = {tenant.app[-1]: tenant for tenant in self.rollout.tenants}

    def serves(self, letter):
        return self.tenants[letter].verdict, dict(self.tenants[letter].serving)

    def causes(self, letter):
        return [found.cause for found in self.rollout.findings if found.app == self.tenants[letter].app]

    @property
    def text(self):
        return " ".join(f"{found.summary} {found.excerpt} {found.next_step}" for found in self.rollout.findings)

    def gate(self, letter=""):
        """The exit code of `stepwatch wait` for one tenant, or for the set, if its time were up now."""
        target = TenantApps(letter, (self.tenants[letter],)) if letter else self.rollout
        return gate.decide(self.report, self.report, target, gate.Wanted(), RevisionTracker("")).outcome.value


def reference(owner, **fields):
    metadata = owner["metadata"]
    named = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]}
    return named | {"controller": True} | fields


def without_custom_resources(recording):
    """What an install sees that has no rights on them."""
    recording.objects = [obj for obj in recording.objects if not is_custom(obj)]
    return recording


def is_custom(obj):
    group = obj["apiVersion"].rpartition("/")[0]
    return "." in group and not group.endswith(("k8s.io", "argoproj.io"))


def rewritten(obj, old, new):
    """Replaces a text everywhere in one object."""
    changed = json.loads(json.dumps(obj).replace(old, new))
    obj.clear()
    obj.update(changed)
    return obj
