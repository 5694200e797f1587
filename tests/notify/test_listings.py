from bot.notify.cards.access_filter import visible_incident
from bot.notify.cards.listings import incident_list, mute_list
from bot.notify.cards.timeline import timeline
from bot.notify.channel_rules import Permissions
from bot.notify.records import MuteScope
from bot.views.terminal import render
from tests.notify.reports import FIX, HEADLINE, START, done, healthy, held, hook_failure, moving, odd, sites, stuck
from tests.notify.stage import DAY, HOUR, MINUTE, Stage


def played():
    stage = Stage()
    by_hand = {"synced_by": "carol", "sync_started": START + 10 * MINUTE}
    stage.see(sites(stuck(), since=START - MINUTE))
    stage.see(sites(stuck(hook_failure(6))), after=5 * MINUTE)
    stage.ack()
    stage.snooze(2 * HOUR)
    stage.see(sites(moving(**by_hand)), after=5 * MINUTE)
    stage.see(sites(done(**by_hand)), after=MINUTE)
    stage.see(healthy(), after=MINUTE)
    stage.wait(DAY)
    return stage


def test_the_timeline_of_a_closed_incident_is_ready_to_paste():
    assert timeline(played().incident).parts[1].text.splitlines() == [
        "Times are UTC.",
        "Release: 1.0.0 → 1.1.0 · bbbbbbb (1.1.0 as seen on tenant-a)",
        "2026-09-21 14:12:20  It began.",
        "2026-09-21 14:13:20  sites is stuck at step 2 of 4. tenant-b: PreSync hook Job/setup failed (exit 1). "
        f"Log: {HEADLINE}",
        "2026-09-21 14:18:20  tenant-b: attempts 1 to 5 failed.",
        "2026-09-21 14:18:20  tenant-b: Argo CD gave up after 6 attempts.",
        "2026-09-21 14:18:20  alice took it.",
        "2026-09-21 14:18:20  bob snoozed it for 2 h.",
        "2026-09-21 14:23:20  carol synced tenant-b by hand.",
        "2026-09-21 14:24:20  Step 2 passed after 12 min. tenant-b serves 1.1.0 on 2 of 2 pods. "
        "carol synced tenant-b by hand.",
        "2026-09-21 14:25:20  tenant-c, tenant-d caught up 1 min later, 13 min after it began.",
        "2026-09-21 14:25:20  tenant-c in step 3 had waited 13 min.",
        "2026-09-21 14:25:20  tenant-d in step 4 had waited 13 min.",
    ]


def test_a_timeline_without_logs_quotes_none():
    assert HEADLINE not in repr(timeline(visible_incident(played().incident, Permissions(logs=False), {})))


def test_a_long_timeline_keeps_both_ends_and_marks_what_it_lost():
    stage = Stage(escalate_after=0)
    for n in range(100):
        stage.see(sites(stuck()), after=MINUTE)
        stage.see(sites(moving(f"{n:07d}{FIX[7:]}")), after=MINUTE)
    lines = timeline(stage.incident).attachment.text.splitlines()
    assert "is stuck" in lines[3]
    assert "0000099" in lines[-3]
    assert lines[18] == "… 140 lines not kept …"


def test_closed_incidents_say_who_synced_by_hand():
    stage = played()
    text = render(incident_list(stage.incidents.values(), stage.now, closed=True))
    assert stage.incident.id in text
    assert "carol synced tenant-b by hand." in text
    assert incident_list(stage.incidents.values(), stage.now).gist == "No incident is open."


def test_open_incidents_come_before_notices_and_untold_ones_are_left_out():
    stage = Stage()
    stage.see(sites(odd(), name="blogs"), sites(held(), name="shops"), sites(stuck()))
    stage.wait(HOUR)
    text = render(incident_list(stage.incidents.values(), stage.now))
    assert text.startswith("1 open incident and 1 notice")
    assert text.index("sites is stuck") < text.index("blogs")
    assert "shops" not in text


def test_a_long_list_has_the_rest_in_a_file():
    stage = Stage()
    stage.see(*(sites(stuck(), name=f"set-{n}") for n in range(40)))
    document = incident_list(stage.incidents.values(), stage.now)
    assert "And 28 more" in render(document)
    assert len(document.attachment.text.splitlines()) == 40


def test_mutes_are_listed_until_they_end():
    stage = Stage()
    stage.mute(MuteScope.SET, "ApplicationSet/argocd/sites", HOUR, "moving the database")
    text = render(mute_list(stage.state.mutes.values(), stage.now))
    assert "sites (set) until" in text
    assert "moving the database" in text
    assert mute_list(stage.state.mutes.values(), stage.now + HOUR).gist == "Nothing is muted."
