"""`incidents`, `timeline` and `history`. They read the store alone, so they know a tenant by its Application's name."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bot.cli import output, sources
from bot.cli.schema import SCHEMA, Json
from bot.errors import UserError
from bot.model.names import name_list
from bot.notify import wording
from bot.notify.cards import stats, timeline
from bot.notify.incidents.involvement import Involvement, at_fault, involved_apps, involvement
from bot.notify.incidents.reported import Reported
from bot.notify.records import History, Incident
from bot.settings import load_settings
from bot.store import reader
from bot.store.base import StoreOptions
from bot.views import phrases, terminal
from bot.views.document import Document, Table, remark
from bot.views.version_table import timestamp


class _Match(NamedTuple):
    incident: Incident
    role: Involvement | None = None  # when a tenant was named


def show_incidents(name: str, *, only_open: bool, only_closed: bool, as_json: bool) -> None:
    if only_open and only_closed:
        raise UserError("Choose one of --open and --closed.")
    found = [match for match in _matches(name) if not (only_closed if match.incident.open else only_open)]
    if as_json:
        output.show_json({"schema": SCHEMA, "incidents": [_incident(*match) for match in found]})
        return
    header = ("ID", "SET", "OPENED (UTC)", "STATE", "TAKEN BY", "WHAT")
    rows = tuple(_row(*match, name) for match in found)
    output.show(Document("Incidents", (Table(header, rows),)) if rows else remark("No such incident is on record."))


def show_timeline(name: str, *, as_json: bool) -> None:
    found = _matches(name)
    if not found:
        raise UserError(f"{name} has no incident on record." if name else "No incident is on record.")
    incident, role = next((match for match in found if not match.incident.calm), found[0])
    if as_json:
        entries = [
            {"at": timestamp(at), "kind": kind, "text": text, "user": user or None, "log": quote or None}
            for at, kind, text, user, quote in timeline.lines(incident)
        ]
        output.show_json({"schema": SCHEMA, "incident": _incident(incident, role), "timeline": entries})
        return
    if len(found) > 1:
        output.note(f"This is one of {len(found):,} incidents. `stepwatch incidents` lists the ids of the others.")
    rows = (timeline.title(incident), *([f"{name} {role}."] if role else []), *timeline.as_text(incident))
    output.write("\n".join(map(terminal.one_line, rows)))


def show_history(name: str, *, as_json: bool) -> None:
    histories = reader.read_histories(store_options())
    if name:
        apps = apps_called(name, (history.app for history in histories), histories)
        histories = [history for history in histories if history.app in apps]
    if as_json:
        output.show_json({"schema": SCHEMA, "tenants": [_history(history) for history in histories]})
        return
    rows = tuple(
        (_app(history.app), period.version, timeline.stamp(period.since) + " or earlier" * period.at_least)
        for history in histories
        for period in reversed(history.served)
    )
    table = Table(("APP", "VERSION", "SERVING FROM (UTC)"), rows)
    output.show(Document("Version history", (table,)) if rows else remark("No version is on record yet."))


def store_options() -> StoreOptions:
    sources.silence_logs()
    return load_settings().store_options()


def _matches(name: str) -> list[_Match]:
    """The incidents with this id, of this set, or in which this tenant failed or waited. Open first, then newest."""
    store, word = store_options(), name.lower()
    incidents = sorted(reader.read_incidents(store), key=lambda incident: (not incident.open, -incident.opened))
    called = [i for i in incidents if word in ("", i.id, i.name.lower(), i.rollout.partition("/")[2].lower())]
    if called or not name:
        return list(map(_Match, called))
    histories = reader.read_histories(store)
    known = {history.app for history in histories}.union(*map(involved_apps, incidents))
    apps = apps_called(name, known, histories)
    return [_Match(i, role) for i in incidents if (role := involvement(i, apps, word))]


def apps_called(name: str, keys: Iterable[str], histories: Sequence[History]) -> set[str]:
    """The app of this name. Else, an app's name usually ends with its tenant's and begins with its set's."""
    word, known = name.lower(), set(keys)
    for matching in (
        {key for key in known if word in (key, _app(key))},
        {key for key in known if key.endswith(f"-{word}")},
        {key for key in known if _app(key).startswith(f"{word}-")},
    ):
        if matching:
            return matching
    some = f" Apps on record: {name_list([_app(history.app) for history in histories])}." if histories else ""
    raise UserError(f"Nothing on record is called '{phrases.shorten(name, 80)}'.{some}")


def _app(key: str) -> str:
    return key.partition("/")[2]


def _row(incident: Incident, role: Involvement | None, name: str) -> tuple[str, ...]:
    lasted = "" if incident.closed is None else f" after {wording.took(incident, incident.closed)}"
    what = f"{name} {role}. " * bool(role) + phrases.shorten(wording.cause_line(incident.situation), 120)
    holder = incident.ack.called if incident.ack else ""
    return (
        incident.id,
        incident.name,
        timeline.stamp(incident.opened),
        timeline.outcome(incident) + lasted,
        holder,
        what,
    )


def _incident(incident: Incident, role: Involvement | None) -> Json:
    seen, release = incident.situation, incident.release
    return {
        "id": incident.id,
        "name": incident.name,
        "namespace": incident.rollout.split("/")[1] or None,
        "topic": incident.topic.value,
        "state": timeline.outcome(incident),
        "title": seen.title,
        "summary": wording.cause_line(seen),
        "causes": list(Reported.of(incident).causes),
        "step": seen.step,
        "began": timestamp(seen.since or incident.opened),
        "opened": timestamp(incident.opened),
        "closed": timestamp(incident.closed),
        "taken_by": incident.ack and {"id": incident.ack.user, "name": incident.ack.user_name or None},
        "seconds_to_ack": whole_seconds(stats.time_to_ack(incident)),
        "seconds_to_recovery": whole_seconds(stats.time_to_recovery(incident)),
        "release": release
        and {
            "old_version": release.old_version or None,
            "new_version": release.new_version or None,
            "revisions": list(release.revisions),
        },
        "fix_revisions": list(timeline.fix(incident)),
        "at_fault": [_app(key) for key in at_fault(incident)],
        "waits": [
            {"step": w.step, "apps": list(map(_app, w.apps)), "since": timestamp(w.since), "until": timestamp(w.until)}
            for w in incident.waits
        ],
        "involvement": role and role.name.lower(),
    }


def _history(history: History) -> Json:
    served = [{"version": p.version, "since": timestamp(p.since), "or_earlier": p.at_least} for p in history.served]
    return {"app": _app(history.app), "app_namespace": history.app.partition("/")[0], "versions": served}


def whole_seconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds)
