"""`incidents`, `timeline` and `history` read the store, also while a bot holds it."""

import json
import sqlite3

import pytest

from bot.notify.records import HandOver, TimelineKind
from bot.store.base import Put, StoreOptions
from bot.store.opening import open_store
from bot.store.state_writer import StateWriter
from tests.lab.waiting import wait_until
from tests.notify.reports import HEADLINE, done, fault, healthy, rollout, sites, stuck
from tests.notify.stage import DAY, MINUTE, Stage
from tests.store.conftest import on_redis, on_sqlite, options, redis_server, start  # noqa: F401 - fixtures

pytestmark = pytest.mark.io


@pytest.fixture
def bot(options, start, monkeypatch):  # noqa: F811
    """A running repository with an archived incident of `sites` and an open one of `shops`."""
    stage = Stage()
    stage.see(sites(stuck()))
    stage.wait(2 * MINUTE)
    stage.ack()
    stage.see(healthy(), after=8 * MINUTE)
    stage.see(healthy(), rollout(done(), stuck(fault(summary="\x1b[2JIt cannot pull.")), name="shops"), after=DAY)
    repository = start(options)
    writer = StateWriter(repository, wait_until(lambda: [repository.term] if repository.term is not None else None)[0])
    for decision in stage.decisions:
        decision.outbox.clear()
        writer.write(decision)

    def archived():
        writer.archive_closed(stage.now + next(ticks))
        return len(repository.incidents()) == 1 and repository.replica.settle(5)

    ticks = iter(range(0, 10**6, 10))
    wait_until(archived)
    for name in ("redis_url", "path", "prefix"):
        monkeypatch.setenv(
            f"STEPWATCH_{name if name == 'redis_url' else f'store_{name}'}".upper(), str(getattr(options, name))
        )
    return repository


def read(cli, *words):
    ran = cli(*words, "--json")
    assert ran.code == 0, ran.err
    return json.loads(ran.out)


def test_incidents_lists_the_open_and_the_archived(bot, cli):
    shops, closed = read(cli, "incidents")["incidents"]
    assert (shops["name"], shops["state"], shops["closed"], shops["taken_by"]) == ("shops", "open", None, None)
    assert (closed["state"], closed["causes"], closed["at_fault"]) == ("resolved", ["hook_failed"], ["sites-tenant-b"])
    assert (closed["seconds_to_ack"], closed["seconds_to_recovery"], closed["taken_by"]["name"]) == (120, 600, "alice")
    assert [wait["apps"] for wait in closed["waits"]] == [["sites-tenant-c"], ["sites-tenant-d"]]
    assert read(cli, "incidents", "--open")["incidents"] == [shops]
    assert read(cli, "incidents", "--closed")["incidents"] == read(cli, "incidents", "sites")["incidents"] == [closed]
    text = cli("incidents").out
    assert (closed["id"] in text, "resolved after 10 min" in text, "\x1b" in text) == (True, True, False)


def test_a_tenant_has_the_incidents_in_which_it_failed_or_waited(bot, cli):
    def roles(name):
        return [(one["name"], one["involvement"]) for one in read(cli, "incidents", name)["incidents"]]

    assert roles("tenant-b") == [("shops", "failed"), ("sites", "failed")]
    assert (roles("sites-tenant-c"), roles("tenant-a")) == ([("sites", "waited")], [])
    assert "tenant-c waited." in cli("timeline", "tenant-c").out


def test_a_timeline_is_found_by_id_or_set_and_has_a_note_from_after_the_end(bot, cli):
    (closed,) = bot.closed_incidents()
    bot.hand_over(HandOver(closed.id, TimelineKind.NOTE, "U0BOB", closed.closed + DAY, "bob", "it was the volume"))
    wait_until(lambda: "bob noted: it was the volume" in cli("timeline", closed.id).out)
    entries = read(cli, "timeline", "sites")["timeline"]
    assert [entry["kind"] for entry in entries] == [
        "opened",
        "acked",
        "resolved",
        "caught_up",
        "waited",
        "waited",
        "note",
    ]
    assert (entries[0]["at"], entries[0]["log"], entries[1]["user"]) == ("2026-09-21T14:13:20Z", HEADLINE, "alice")
    latest = cli("timeline").out
    assert ("shops, open" in latest, "\x1b" in latest) == (True, False)


def test_history_says_when_each_version_began_to_serve(bot, cli):
    wait_until(lambda: read(cli, "history")["tenants"])
    (tenant,) = read(cli, "history", "sites-tenant-b")["tenants"]
    assert tenant["versions"] == [
        {"version": "1.0.0", "since": "2026-09-21T14:13:20Z", "or_earlier": True},
        {"version": "1.1.0", "since": "2026-09-21T14:23:20Z", "or_earlier": False},
    ]
    assert [len(read(cli, "history", name)["tenants"]) for name in ("tenant-b", "sites")] == [2, 4]
    assert "2026-09-21 14:23:20" in cli("history", "tenant-b").out
    for command in ("history", "incidents", "timeline"):
        ran = cli(command, "nobody")
        assert (ran.code, ran.out, "Nothing on record is called 'nobody'" in ran.err) == (2, "", True)


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        ("missing", "STEPWATCH_STORE_PATH"),
        ("foreign", "another program"),
        ("prefix", "STORE_PREFIX"),
        ("newer", "format 2"),
    ],
)
def test_a_store_that_cannot_be_read_is_named_and_left_as_it_is(cli, tmp_path, store, cause):
    path = tmp_path / "stepwatch.db"
    if store == "foreign":
        sqlite3.connect(path).execute("CREATE TABLE other (x)").connection.close()
    elif store != "missing":
        written = open_store(StoreOptions(path=path, prefix="other" if store == "prefix" else "stepwatch"))
        written.write({"format": Put(b"2")})
        written.close()
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    ran = cli("incidents")
    assert (ran.code, cause in ran.err, len(ran.err.splitlines())) == (2, True, 1)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
