"""Clusters recorded with a real kubelet: their right answers, and the same objects with fields knocked out."""

import json
import random
import shutil
from pathlib import Path

import pytest

from bot.cli import schema
from bot.cli.reports import inquire
from bot.cluster.scope import Scope
from bot.cluster.snapshot import Snapshot
from bot.diagnosis.policy import Policy
from bot.model.causes import Cause
from bot.model.durations import parse_duration
from bot.text.redaction import Redactor

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPECTED = {
    f"{folder}/{name}": answers
    for folder in ("snapshots", "faults", "platforms", "reported")
    for name, answers in json.loads((FIXTURES / folder / "expected.json").read_text()).items()
}


def cases(check):
    return [name for name, answers in EXPECTED.items() if check in answers]


def report(folder, after="0"):
    source = Snapshot(folder, Scope(), Redactor())
    source.start()
    return inquire(source, Policy(), after=parse_duration(after))


def text_of(value):
    if isinstance(value, dict | list | tuple):
        return " ".join(map(text_of, value.values() if isinstance(value, dict) else value))
    return str(value)


@pytest.mark.parametrize("name", cases("status"))
def test_status(name):
    """A list under `state`, or inside `says`, gives alternatives. `may_name` lists apps that may be named too."""
    for want in EXPECTED[name]["status"]:
        made = report(FIXTURES / name, want.get("after", "0"))
        (got,) = schema.status(made, made.rollouts)["rollouts"]
        findings = got["findings"]
        assert got["state"] in want["state"]
        assert got["step"] == want.get("step", got["step"])
        assert sorted(got["blocked"]) == sorted(want.get("blocked", got["blocked"]))
        if "says" in want:
            assert {found["app"] for found in findings} - {None, *want.get("may_name", [])} == set(want["says"])
        for app, facts in want.get("says", {}).items():
            own = [found for found in findings if found["app"] == app]
            # The answers of the first two folders are about the cause alone, not about the advice.
            if name.startswith(("snapshots/", "faults/")):
                own = [[found["cause"], found["summary"], found["excerpt"]] for found in own]
            said = text_of(own).lower()
            for fact in facts:
                assert any(option.lower() in said for option in ([fact] if isinstance(fact, str) else fact)), said
        assert [fact for fact in want.get("mentions", []) if fact not in text_of(findings)] == []
        assert [words for words in want.get("never", []) if words in text_of(got)] == []


@pytest.mark.parametrize("name", cases("versions"))
def test_versions(name):
    tenants = {tenant.app: tenant for tenant in report(FIXTURES / name).tenants()}
    for app, (verdict, serving) in EXPECTED[name]["versions"].items():
        assert tenants[app].verdict == verdict
        assert serving in (None, dict(tenants[app].serving))


def damaged(value, dice, share):
    if isinstance(value, dict):
        kept = {key: damaged(item, dice, share) for key, item in value.items() if dice.random() > share}
        return {key: None if dice.random() < share / 4 else item for key, item in kept.items()}
    if isinstance(value, list):
        return [damaged(item, dice, share) for item in value if dice.random() > share]
    return value


@pytest.mark.parametrize("name", EXPECTED)
def test_missing_fields_neither_raise_nor_hide_an_app(name, tmp_path):
    folder = shutil.copytree(FIXTURES / name, tmp_path / name)
    items = [item for item in json.loads((folder / "objects.json").read_text())["items"] if item["kind"] != "Event"]
    apps = {item["metadata"]["name"] for item in items if item["kind"] == "Application"}
    apps -= {"marinas-tenant-a-web", "marinas-tenant-b-web"}  # These are nested in others.
    for seed, share in enumerate((0.02, 0.05, 0.1, 0.2, 0.5)):
        dice = random.Random(f"{name} {seed}")
        broken = [
            item | {part: damaged(item.get(part), dice, share) for part in ("spec", "status", "operation")}
            for item in items
        ]
        (folder / "objects.json").write_text(json.dumps({"kind": "List", "items": broken}))
        assert {tenant.app for tenant in report(folder, "30m").tenants()} == apps


def test_every_cause_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "causes.md").read_text()
    assert [cause for cause in Cause if f"| `{cause}` |" not in page] == []
