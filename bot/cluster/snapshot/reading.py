"""A snapshot as a source."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace as replace_option
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from bot.cluster.decode import Decoder
from bot.cluster.destinations import canonical
from bot.cluster.kinds import ARGOCD_KINDS, kind_of
from bot.cluster.logs import clean_log, compared, locate, summary
from bot.cluster.passing_runs import HookKey, hook_key, in_cluster
from bot.cluster.scope import Scope, Selector
from bot.cluster.snapshot import layout
from bot.cluster.snapshot.documents import read_objects, read_text
from bot.cluster.snapshot.inference import apps_left_out, infer_coverage, latest_time
from bot.errors import LogUnavailable, UserError
from bot.model.base import HUB, Kind
from bot.model.evidence import Event, FetchRequest, HookLogRef, Log, LogRef
from bot.model.names import name_list
from bot.model.objects import Lookup, Presence
from bot.model.tracking import app_of_hook
from bot.model.world import Coverage, World
from bot.text.logs import START_CUT
from bot.text.redaction import Redactor

_SUFFIXES = (".json", ".yaml", ".yml")


class Snapshot:
    """A folder, or one file of kubectl's output. All but the logs is read by `start`."""

    ready = True
    pending = 0

    def __init__(self, path: Path, scope: Scope, redactor: Redactor) -> None:
        self.world = World()
        self.problems: list[str] = []  # what makes a report doubtful, each in one line for the user
        self._path = path
        self._folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112 - it never raises
        self._scope = scope
        self._redactor = redactor
        self._decoder = Decoder(redactor)
        self._passing: dict[HookKey, str] = {}

    def start(self) -> None:
        try:
            return self._read()
        except OSError as error:
            raise UserError(f"Cannot read the snapshot at {self._path}: {error.strerror}.") from None
        except MemoryError:
            self.world.namespaces.clear()
        # The message is made only here, where the traceback no longer holds the file's contents.
        raise UserError(
            f"The snapshot at {self._path} does not fit into this process's memory. "
            "Raise the memory limit, or save fewer namespaces."
        )

    def _read(self) -> None:
        if not self._path.exists():
            raise UserError(f"There is no snapshot at {self._path}. Give a folder, or a file that kubectl wrote.")
        manifest = self._manifest()
        present = {cluster: self._load(cluster, files) for cluster, files in self._files(manifest).items()}
        if not any(present.values()):
            raise UserError(
                f"{self._path} holds no Applications, ApplicationSets or workloads. "
                "Save them with `stepwatch snapshot DIR`."
            )
        destinations = {canonical(cluster): cluster for cluster in present}
        self._select(destinations | (manifest.destinations if manifest else {}), manifest.nested if manifest else [])
        if manifest:
            self._restore(manifest)
        else:
            self._check_apps(present[HUB])
            for kind in present[HUB].intersection(ARGOCD_KINDS):
                self.world.cover(HUB, kind, Coverage.FRESH)
            for cluster, kinds in present.items():
                infer_coverage(self.world, cluster, kinds)
        self.world.taken_at = self._taken_at()

    def pump(self, timeout: float) -> None:
        """Nothing ever arrives."""

    def want(self, wants: Iterable[FetchRequest]) -> None:
        for ref in wants:
            if (
                isinstance(ref, LogRef)
                and ref.key not in (objects := self.world.objects(ref.cluster, ref.namespace)).logs
            ):
                end, now = None, self.world.taken_at or 0.0
                try:
                    _, end = locate(objects.pods.get(ref.pod), ref)
                    passing = self._passing_log(ref) if end and end.exit_code else ""
                    self.world.put_log(summary(ref, end, now, text=self.read_log(ref), passing=passing))
                except LogUnavailable as error:
                    self.world.put_log(summary(ref, end, now, error=str(error)))

    def read_log(self, ref: LogRef | HookLogRef) -> str:
        failure = LogUnavailable("the snapshot does not hold this log")
        if isinstance(ref, HookLogRef):
            raise failure
        pod = self.world.objects(ref.cluster, ref.namespace).pods.get(ref.pod)
        previous, _ = locate(pod, ref)
        # While a container waits to restart, the kubelet gives its last run under both names.
        waits = pod is not None and any(s.name == ref.container and s.waiting for s in pod.statuses)
        for name in (layout.log_file(ref, previous=p) for p in ((False, True) if waits else (previous,))):
            path = self._folder / name
            try:
                if self._holds(path):
                    with path.open("rb") as file:
                        return clean_log(iter(partial(file.read, 1 << 16), b""), self._redactor)
            except LogUnavailable as error:
                failure = error
            except OSError as error:
                failure = LogUnavailable(f"cannot read {name}: {error.strerror}")
        raise failure

    def _passing_log(self, ref: LogRef) -> str:
        """The log of a run of the same hook that passed, or nothing."""
        app = app_of_hook(self.world, ref)
        if (key := hook_key(self.world, app, ref)) is None:
            return ""
        if key not in self._passing:
            self._passing[key] = next(filter(None, map(self._text, in_cluster(self.world, app, key))), "")
        return self._passing[key]

    def _text(self, ref: LogRef) -> str:
        try:
            return self.read_log(ref)
        except LogUnavailable:
            return ""

    def _with_passing_run(self, log: Log) -> Log:
        """A saved excerpt may be older than the passing run. One of a log that was saved in part has seen more."""
        passing = self._passing_log(log.ref) if log.exit_code else ""
        text = self._text(log.ref) if passing else ""
        return compared(log, text, passing) if text and not text.startswith(START_CUT) else log

    def read_events(self, cluster: str, namespace: str) -> tuple[Event, ...]:
        return self.world.objects(cluster, namespace).events

    def close(self) -> None:
        """No file is kept open."""

    def _holds(self, path: Path) -> bool:
        """A snapshot may come from anyone. A link in it must not show other files, nor a pipe or device hang it."""
        return path.is_file() and path.resolve().is_relative_to(self._folder.resolve())

    def _own(self, path: Path) -> Path:
        if not self._holds(path):
            raise UserError(f"{path} is not a plain file inside the snapshot. Put the file itself in its place.")
        return path

    def _beside(self, name: str) -> Path | None:
        """A file of the snapshot. If one file was given, the other files in its folder are ignored."""
        path = self._folder / name
        return path if (self._path.is_dir() or self._path.stem == "objects") and path.exists() else None

    def _manifest(self) -> layout.Manifest | None:
        if (path := self._beside(layout.MANIFEST)) is None:
            return None
        text = read_text(self._own(path))
        try:
            if (found := msgspec.json.decode(text, type=layout.Versioned).format) > layout.FORMAT:
                raise UserError(f"{path} has format {found}, and this stepwatch reads up to {layout.FORMAT}. Upgrade.")
            return msgspec.json.decode(text, type=layout.Manifest)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UserError(f"{path} is damaged: {error}. Remove it to read the objects alone.") from None

    def _files(self, manifest: layout.Manifest | None) -> dict[str, list[Path]]:
        files = {HUB: self._object_files(self._path) if self._path.is_dir() else [self._path]}
        if clusters := self._beside(layout.CLUSTERS):
            names = {layout.file_name(name): name for name in manifest.destinations.values()} if manifest else {}
            for folder in sorted(clusters.glob("*/")):
                files.setdefault(names.get(folder.name) or unquote(folder.name), self._object_files(folder))
        return files

    def _object_files(self, folder: Path) -> list[Path]:
        if (folder / layout.OBJECTS).exists():
            return [self._own(folder / layout.OBJECTS)]
        files = sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() in _SUFFIXES and p.name != layout.MANIFEST)
        if not files:
            inner = min(folder.glob(f"*/{layout.OBJECTS}"), default=None)
            remedy = f"Did you mean {inner.parent}?" if inner else "Give a snapshot's folder."
            raise UserError(f"{folder} has no {layout.OBJECTS}, nor any JSON or YAML file. {remedy}")
        return [self._own(path) for path in files]

    def _load(self, cluster: str, files: list[Path]) -> set[Kind]:
        present: set[Kind] = set()
        events: dict[str, dict[Event, None]] = defaultdict(dict)
        for header, document in (found for path in files for found in read_objects(path, self.problems.append)):
            if header.kind == "Event":
                namespace, event = self._decoder.event(document)
                events[namespace][event] = None
            elif (kind := kind_of(header.api_version, header.kind)) and (cluster == HUB or kind not in ARGOCD_KINDS):
                record = self._decoder.record(kind, self._decoder.read(kind, document))
                if record.name:
                    self.world.put(cluster, kind, record)
                    present.add(kind)
            elif not kind and (other := self._decoder.api_object(document)).name:
                other = replace(other, api_version=header.api_version, kind=header.kind)
                self.world.put_lookup(cluster, other.ref, Lookup(Presence.FOUND, other))
        for namespace, found in events.items():
            self.world.put_events(cluster, namespace, tuple(sorted(found, key=lambda event: event.last or 0)))
        return present

    def _select(self, destinations: dict[str, str], nested: list[str]) -> None:
        world, scope = self.world, self._scope
        if not world.sets or self._beside(layout.MANIFEST):
            # These plain Applications were saved on purpose.
            scope = replace_option(scope, applications=scope.applications or Selector())
        apps = [replace(app, cluster=destinations.get(canonical(app.destination))) for app in world.apps.values()]
        children = {*nested, *(key for app in apps for key in app.children if key != app.key and app.set_key)}
        for app in apps:
            owner = world.sets.get(app.set_key or "")
            plain = self._scope if app.key in children else scope
            if scope.watches_set(owner) if owner else plain.watches_plain(app):
                world.put(HUB, Kind.APPLICATION, app)
            else:
                world.put_other_app(app.key, app)
                world.remove(HUB, Kind.APPLICATION, app.namespace, app.name)
        for app_set in list(world.sets.values()):
            if not scope.watches_set(app_set):
                world.remove(HUB, Kind.APPLICATION_SET, app_set.namespace, app_set.name)

    def _check_apps(self, present: set[Kind]) -> None:
        """A set is judged by its apps, so without the one that is stuck it would read as complete."""
        remedy = "Save each set with all its Applications."
        self.world.unsaved = left_out = apps_left_out(self.world)
        if left_out and Kind.APPLICATION not in present:
            raise UserError(f"{self._path} holds ApplicationSets, but none of their Applications. {remedy}")
        self.problems += [
            f"The snapshot lacks {name_list(names, 1)} of set {key}, so what is said of that set may be wrong. {remedy}"
            for key, names in left_out.items()
        ]

    def _restore(self, manifest: layout.Manifest) -> None:
        world, clean = self.world, self._redactor.clean
        for cluster, kind, namespace, coverage in manifest.coverage:
            world.cover(cluster, kind, coverage, namespace)
        self.problems += [
            f"This snapshot had no room for {count:,} of the apps of set {key}. They are missing from its counts."
            for key, count in manifest.unsaved.items()
            if key in world.sets
        ]
        for cluster, ref, lookup in manifest.unread:
            world.put_lookup(cluster, ref, replace(lookup, object=None, problem=clean(lookup.problem)))
        for log in manifest.logs:
            cleaned = replace(log, excerpt=clean(log.excerpt), headline=clean(log.headline), error=clean(log.error))
            world.put_log(self._with_passing_run(cleaned))
        for cluster, namespace, pod, answer in manifest.answers:
            if pod in (objects := world.objects(cluster, namespace)).pods:
                objects.answers[pod] = replace(answer, version=clean(answer.version), error=clean(answer.error))
        for app_key, tree in manifest.trees.items():
            world.put_tree(app_key, tuple(replace(node, message=clean(node.message)) for node in tree))
        for app_key, desired in manifest.desired.items():
            world.put_desired(app_key, replace(desired, subject=clean(desired.subject), author=clean(desired.author)))

    def _taken_at(self) -> float:
        if (path := self._beside(layout.TAKEN_AT)) is None:
            return latest_time(self.world) or self._path.stat().st_mtime
        with suppress(ValueError):
            time = datetime.fromisoformat(read_text(self._own(path)).strip().strip("\"'").upper())
            return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
        raise UserError(f"{path} does not hold a time. Write it like 2026-03-01T14:02:00Z, or remove the file.")
