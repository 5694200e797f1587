"""Hiding an object, or renaming the kind of an owner, never turns a bad verdict into success."""

import copy
import random

import pytest

from tests.demo.recording import Recording
from tests.diagnosis.edited import Diagnosed, without_custom_resources
from tests.diagnosis.test_recorded import EXPECTED, FIXTURES

# In these, Argo CD calls the broken tenant Synced and Healthy, or is about to. So every change is tried.
DECEPTIVE = ("operator-", "nested-", "flagger-", "knative-", "same-tag-", "mixed-", "new-tag-", "image-in-", "renamed-")
DECEPTIVE += ("chart-renders-", "manifest-defined-", "service-selects-")
SAMPLED = 3


def changes(recording, bad):
    """Each is a description and the objects that result. Only those of the tenants that are not fine are changed."""
    namespaces = {tenant.namespace for tenant in bad} | {"", None}
    apps = tuple(tenant.app for tenant in bad)
    for at, obj in enumerate(recording.objects):
        metadata = obj["metadata"]
        if metadata.get("namespace") not in namespaces and not metadata["name"].startswith(apps):
            continue
        if obj["kind"] == "Application" and "deletionTimestamp" in metadata:
            continue  # Without it, its deletion has really succeeded.
        title, before, after = f"{obj['kind']}/{metadata['name']}", recording.objects[:at], recording.objects[at + 1 :]
        yield f"without {title}", before + after
        if metadata.get("ownerReferences") and obj["kind"] != "Application":
            renamed = copy.deepcopy(obj)
            renamed["metadata"]["ownerReferences"][0] |= {"kind": "Gadget", "apiVersion": "other.example.org/v1"}
            yield f"{title} owned by a Gadget", [*before, renamed, *after]
    for kind in sorted({obj["kind"] for obj in recording.objects} - {"Application", "ApplicationSet"}):
        yield f"without any {kind}", [obj for obj in recording.objects if obj["kind"] != kind]
    yield "without custom resources", without_custom_resources(copy.copy(recording)).objects


def successes(seen):
    found = {f"{letter} is current" for letter, tenant in seen.tenants.items() if tenant.verdict == "current"}
    found |= {f"the gate opens for {letter or 'the set'}" for letter in ("", *seen.tenants) if seen.gate(letter) == 0}
    return found | ({"the set is complete"} if seen.state == "complete" else set())


@pytest.mark.parametrize("name", [name for name in EXPECTED if "-on-" not in name or "delete" in name])
def test_less_knowledge_never_gives_more_success(name):
    recording = Recording(FIXTURES / name)
    recording.remove("Event").logs.clear()
    whole = Diagnosed(recording)
    proved = successes(whole)
    bad = [t for letter, t in whole.tenants.items() if whole.gate(letter) and t.progress != "waiting"]
    tried = list(changes(recording, bad))
    if not name.partition("/")[2].startswith(DECEPTIVE):
        tried = random.Random(name).sample(tried, SAMPLED)
    gained = {}
    for description, recording.objects in tried:
        if more := successes(Diagnosed(recording)) - proved:
            gained[description] = sorted(more)
    assert gained == {}
