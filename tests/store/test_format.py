"""What the first release stored must open in every later one. Never write the sample again: add another."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest
from structlog.testing import capture_logs

from bot.diagnosis.memory import AppState
from bot.notify.cards.render import draw
from bot.notify.dispatch.restore import rebuild
from bot.notify.options import Options
from bot.slack.delivery import metadata
from bot.store import keys
from bot.store.backends.sqlite import SqliteStore
from bot.store.base import Put
from bot.store.opening import open_store
from bot.store.outbox import Outbox
from bot.store.repository import Repository

pytestmark = pytest.mark.io

SAMPLE = Path(__file__).parents[1] / "fixtures" / "format-1"
SLACK = json.loads((SAMPLE / "slack.json").read_text())
CLOSED, REPLY, OPEN = SLACK["messages"]
CHANNEL = "C000000001"


def then():
    return SLACK["frozen_at"]


@pytest.fixture(params=["sqlite", "redis"])
def repository(request, tmp_path):
    store = SqliteStore(Path(shutil.copy(SAMPLE / "store.sqlite", tmp_path)), "stepwatch", then)
    if request.param == "redis":
        stored = store.scan("")
        store.close()
        store = open_store(request.getfixturevalue("on_redis"))
        store.write({key: Put(value) for key, value in stored.items()})
    repository = Repository(store, clock=then)
    with capture_logs() as logged:
        repository.start()
    assert [entry for entry in logged if entry["log_level"] != "info"] == []
    yield repository
    repository.close()


def test_the_open_incident_and_its_unsent_edit_carry_on(repository):
    (incident,) = repository.thread(CHANNEL, OPEN["ts"]).incidents
    assert (incident.name, incident.open, repository.acks()[incident.id].user) == ("sites", True, "U0ONCALL")
    assert [mute.reason for mute in repository.mutes().values()] == ["migration"]
    assert [served.version for served in repository.history("argocd/sites-tenant-b").served] == ["1.1.0", "1.0.0"]
    (memory,) = repository.replica.all(keys.MEMORIES).values()
    assert msgspec.json.decode(memory, type=AppState).failure.object == "Job/setup"
    outbox = Outbox(repository, repository.replica.term)
    ((entry,),) = outbox.pending().values()
    outgoing = outbox.outgoing(entry.message)
    assert "sites is stuck at step 2" in draw(entry, outgoing.message, outgoing.incidents, Options(channel="x")).gist
    assert (outbox.blank, metadata.about(outgoing)) == (False, OPEN["metadata"]["event_payload"]["about"])


def test_the_closed_incident_keeps_its_thread_log_and_snapshot(repository):
    (incident,) = repository.closed_incidents()
    assert repository.thread(CHANNEL, CLOSED["ts"]).incidents == (incident,)
    assert "is not writable" in repository.log_text(incident.logs[0])
    assert repository.snapshot(incident.id) == {"apps": b"argocd/shops-globex"}


def test_the_labels_in_slack_are_still_read():
    closed, reply, open_ = (metadata.read(CHANNEL, m, "B0STEPWATCH", "stepwatch").label for m in (CLOSED, REPLY, OPEN))
    assert (closed.open, reply.id.startswith(closed.id), open_.open) == (False, True, True)
    assert [incident.name for incident in rebuild([open_.marker], then()).incidents.values()] == ["sites"]
