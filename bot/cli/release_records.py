"""`stepwatch releases`. Like `incidents`, it reads the store alone."""

import time

from bot.cli import output
from bot.cli.records import apps_called, store_options, whole_seconds
from bot.cli.schema import SCHEMA, Json
from bot.model.names import name_list
from bot.model.release import Release, TenantRelease
from bot.model.revisions import short_revisions
from bot.notify.cards.timeline import stamp
from bot.store import reader
from bot.views import phrases, release_card
from bot.views.document import Document, Table, remark
from bot.views.version_table import timestamp


def show_releases(name: str, *, as_json: bool) -> None:
    found, now = sorted(_called(name), key=lambda release: (not release.open, -release.began)), time.time()
    if as_json:
        output.show_json({"schema": SCHEMA, "releases": [_release(release, now) for release in found]})
        return
    header = ("ID", "SET", "VERSIONS", "COMMITS", "BEGAN (UTC)", "TOOK", "SERVED", "STATE")
    rows = tuple(_row(release, now) for release in found)
    output.show(Document("Releases", (Table(header, rows),)) if rows else remark("No such release is on record."))


def _called(name: str) -> list[Release]:
    """The releases with this id, of this set, or that changed this tenant."""
    store, word = store_options(), name.lower()
    releases = reader.read_releases(store)
    called = [r for r in releases if word in ("", r.id, r.name.lower(), r.rollout.partition("/")[2].lower())]
    called = called or [r for r in releases if any(tenant.name.lower() == word for tenant in r.tenants)]
    if called or not name:
        return called
    histories = reader.read_histories(store)
    known = {history.app for history in histories} | {tenant.key for r in releases for tenant in r.tenants}
    apps = apps_called(name, known, histories)
    return [release for release in releases if any(tenant.key in apps for tenant in release.tenants)]


def _state(release: Release) -> str:
    return release.outcome.value if release.outcome else "stuck" if release.stuck_since else "running"


def _row(release: Release, now: float) -> tuple[str, ...]:
    commits = [short_revisions([commit.dry or commit.revision]) for commit in release.commits]
    return (
        release.id,
        release.name,
        release_card.versions(release),
        name_list(commits, 2),
        stamp(release.began),
        release_card.took(release, now),
        f"{sum(tenant.serves for tenant in release.tenants):,} of {len(release.tenants):,}",
        _state(release) + phrases.at_step(release.stuck_step, release.step_count),
    )


def _release(release: Release, now: float) -> Json:
    return {
        "id": release.id,
        "name": release.name,
        "namespace": release.rollout.split("/")[1] or None,
        "state": _state(release),
        "stuck_step": release.stuck_step,
        "old_versions": release.old_versions,
        "new_versions": list(release.versions),
        "began": timestamp(release.began),
        "ended": timestamp(release.ended),
        "seconds": whole_seconds(release.duration(now)),
        "estimated": release.estimated,
        "superseded_by": release.successor or None,
        "commits": [
            {
                "revision": commit.revision,
                "dry_revision": commit.dry or None,
                "role": commit.role.value,
                "seen": timestamp(commit.seen),
                "subject": commit.subject or None,
                "author": commit.author or None,
            }
            for commit in release.commits
        ],
        "steps": [
            {
                "step": times.step,
                "began": timestamp(times.began),
                "ended": timestamp(times.ended),
                "seconds": whole_seconds(times.duration),
                "estimated": times.estimated,
            }
            for times in release.steps
        ],
        "tenants": [_tenant(tenant) for tenant in release.tenants],
    }


def _tenant(tenant: TenantRelease) -> Json:
    return {
        "app": tenant.app,
        "name": tenant.name,
        "step": tenant.step,
        "serves": tenant.serves,
        "old_version": tenant.old_version or None,
        "new_version": tenant.new_version or None,
        "served": timestamp(tenant.served if tenant.proved else None),
        "estimated": tenant.estimated,
    }
