"""A value that 0.1.0 does not know is stored beside one that it does. The real 0.1.0 runs in e2e/test_upgrade.py."""

import json
from pathlib import Path
from pkgutil import resolve_name

import msgspec
import pytest
from msgspec.structs import replace

from bot.diagnosis.memory import AppState
from bot.model.causes import Cause
from bot.notify import codec
from bot.notify.dispatch import restore
from bot.notify.records import Form, Incident, Message, Topic
from bot.store import keys
from tests.notify.reports import fault, sites, stuck
from tests.notify.stage import Stage

RELEASED = json.loads((Path(__file__).parents[1] / "fixtures" / "released-values.json").read_text())


@pytest.mark.parametrize("path", RELEASED)
def test_every_new_value_of_a_stored_enum_has_a_released_fallback(path):
    enum, released = resolve_name(path), RELEASED[path]
    fallbacks = codec.FALLBACKS.get(enum, {})
    forgotten = [member for member in enum if fallbacks.get(member, member).value not in released]
    assert forgotten == [], "Add each to FALLBACKS in bot/notify/codec.py, with the nearest value of 0.1.0."
    assert [member for member, old in fallbacks.items() if member.value in released or type(old) is not enum] == []
    assert set(released) <= {member.value for member in enum}


@pytest.fixture
def incident(monkeypatch):
    """An incident whose cause counts as newer than 0.1.0."""
    monkeypatch.setitem(codec.FALLBACKS, Cause, {Cause.CRASH_LOOP: Cause.RESOURCE_UNHEALTHY})
    stage = Stage()
    stage.see(sites(stuck(fault(Cause.CRASH_LOOP, 'A log may say "+values": and crash_loop.'))))
    return stage.incident


def cause_of(incident):
    return incident.situation.troubles[0].finding.cause


def test_a_new_value_comes_back_and_an_older_reader_sees_its_fallback(incident):
    stored = codec.encode(incident)
    assert codec.decode(stored, Incident) == incident
    assert cause_of(msgspec.json.decode(stored, type=Incident)) is Cause.RESOURCE_UNHEALTHY


def test_a_record_that_an_older_release_wrote_again_keeps_the_fallback_and_its_words(incident):
    rewritten = msgspec.json.encode(msgspec.json.decode(codec.encode(incident), type=Incident))
    back = codec.decode(rewritten, Incident)
    assert (cause_of(back), back.told, back.timeline) == (Cause.RESOURCE_UNHEALTHY, incident.told, incident.timeline)


def test_a_value_of_a_still_later_release_is_read_as_its_fallback(incident):
    stored = codec.encode(incident).replace(b'"Cause","crash_loop"', b'"Cause","of_next_year"')
    assert cause_of(codec.decode(stored, Incident)) is Cause.RESOURCE_UNHEALTHY


def test_a_record_without_new_values_is_stored_as_before(incident):
    plain = replace(incident, situation=replace(incident.situation, troubles=()))
    assert codec.encode(plain) == msgspec.json.encode(plain)


def test_a_new_value_survives_in_a_record_that_the_store_holds_undecoded(incident):
    memory = AppState(failure=incident.situation.troubles[0].finding)
    held = keys.MEMORIES.decode("app", codec.encode(msgspec.Raw(codec.encode(memory))))
    assert keys.decode("app", bytes(held), AppState) == memory


def test_a_new_value_survives_in_the_marker_of_a_message(incident, monkeypatch):
    monkeypatch.setitem(codec.FALLBACKS, Form, {Form.BURST: Form.ALERT})
    monkeypatch.setitem(codec.FALLBACKS, Topic, {Topic.FAULT: Topic.NOTICE})
    marker = restore.marker(Message("m", "#rollouts", Form.BURST, 1.0, (incident.id,)), [incident])
    assert json.loads(marker)[3] == "alert"
    restored = restore.rebuild([marker], 2.0)
    assert (restored.messages["m"].form, restored.incidents[incident.id].topic) == (Form.BURST, Topic.FAULT)


@pytest.mark.parametrize("extra", [7, [7], [[["situation", "nowhere", 3], "Cause", "crash_loop"]]])
def test_a_broken_list_of_values_makes_only_that_record_unreadable(incident, extra):
    stored = json.dumps(json.loads(codec.encode(incident)) | {"+values": extra}).encode()
    assert keys.decode("key", stored, Incident) is None
