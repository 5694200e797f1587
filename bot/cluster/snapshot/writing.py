"""Writes a world as the files of a snapshot."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from bot.cluster import encode
from bot.cluster.destinations import canonical
from bot.cluster.kinds import ARGOCD_KINDS, TENANT_KINDS, kind_of
from bot.cluster.logs import locate
from bot.cluster.snapshot import layout
from bot.errors import UserError
from bot.model.base import HUB, Kind
from bot.model.evidence import LogRef
from bot.model.world import World
from bot.text.redaction import Redactor


def snapshot_files(world: World, texts: Mapping[LogRef, str], redactor: Redactor) -> dict[str, bytes]:
    """By relative path. Only what the records hold is written, so they are the allow-list."""
    lines: dict[str, list[bytes]] = defaultdict(list, {HUB: []})

    def add(cluster: str, document: dict[str, Any]) -> None:
        lines[cluster].append(msgspec.json.encode(document))

    for kind in ARGOCD_KINDS:
        for record in world.records(HUB, kind, ""):
            add(HUB, encode.document(kind, record, redactor))
    apps = world.with_nested(world.apps.values())
    for nested in apps[len(world.apps) :]:
        add(HUB, encode.document(Kind.APPLICATION, nested, redactor))
    manifest = layout.Manifest(
        format=layout.FORMAT,
        destinations={canonical(app.destination): app.cluster for app in apps if app.cluster},
        coverage=[(*key, coverage) for key, coverage in world.coverages.items()],
        desired=world.desired,
        trees=world.trees,
        nested=[app.key for app in apps[len(world.apps) :]],
        unsaved={key: len(names) for key, names in world.unsaved.items() if names},
    )
    for (cluster, namespace), objects in sorted(world.namespaces.items()):
        for kind in TENANT_KINDS:
            for record in world.records(cluster, kind, namespace):
                add(cluster, encode.document(kind, record, redactor))
        for named, lookup in objects.lookups.items():
            if lookup.object is None:
                manifest.unread.append((cluster, named, lookup))
            elif not kind_of(lookup.object.api_version, named.kind):  # A watched kind is already written.
                add(cluster, encode.api_object(lookup.object, redactor))
        for number, event in enumerate(objects.events):
            add(cluster, encode.event(namespace, number, event))
        manifest.logs += objects.logs.values()
        manifest.answers += [(cluster, namespace, pod, answer) for pod, answer in objects.answers.items()]
    files = {
        layout.MANIFEST: msgspec.json.encode(manifest) + b"\n",
        layout.TAKEN_AT: f"{encode.timestamp(world.taken_at)}\n".encode(),
    }
    for cluster, items in lines.items():
        listed = b'{"apiVersion":"v1","kind":"List","items":[\n' + b",\n".join(items) + b"\n]}\n"
        files[layout.cluster_folder(cluster) + layout.OBJECTS] = listed
    for ref, text in texts.items():
        previous, _ = locate(world.objects(ref.cluster, ref.namespace).pods.get(ref.pod), ref)
        files[layout.log_file(ref, previous=previous)] = text.encode()
    return files


def check_target(folder: Path) -> None:
    """Raises UserError unless the folder is new or empty. Nothing is ever overwritten."""
    try:
        taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None
    if taken:
        raise UserError(f"{folder} exists and is not an empty folder. Choose a new one for the snapshot.")


def write_snapshot(folder: Path, files: Mapping[str, bytes]) -> None:
    """The files appear together, or a failed write leaves none of them."""
    check_target(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder))
        try:
            for name, content in files.items():
                if not (path := (draft / name).resolve()).is_relative_to(draft.resolve()):
                    raise UserError(f"The snapshot is damaged: {name!r} would lie outside {folder}.")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            for part in list(draft.iterdir()):
                part.rename(folder / part.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None
