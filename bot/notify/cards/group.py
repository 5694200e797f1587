"""The messages that cover several incidents, and the one for a tenant's team."""

from collections import Counter
from collections.abc import Sequence

from bot.model.base import Kind
from bot.model.names import name_list
from bot.model.report import Visibility
from bot.notify import wording
from bot.notify.cards import alert
from bot.notify.records import Form, Incident, Message, Names, Phase, Topic
from bot.views import card, findings, phrases
from bot.views.document import Button, Buttons, Code, Document, Paragraph, Part, Strong, Verbatim, say

_GROUPS = 4
_VISIBILITY_WORDS = {Visibility.FULL: "", Visibility.HUB_ONLY: " ⚠️ Hub's view only.", Visibility.STALE: " ⚠️ Stale."}
_TEAM_LINES = 3
_PHASE_WORDS = {Phase.MENDING: "may be recovering", Phase.UNSEEN: "out of sight", Phase.RESOLVED: "resolved"}


def of_many(message: Message, incidents: Sequence[Incident], command: str) -> Document:
    active = [incident for incident in incidents if incident.phase is Phase.ACTIVE]
    still_open = [incident for incident in incidents if incident.open]
    groups = _by_cause(active or incidents)
    lead = groups[0][0]
    mark = alert.mark(lead if active else still_open[0]) if still_open else _closing_mark(incidents)
    title = _title(message, incidents, active, still_open)
    oldest = min(active or incidents, key=lambda incident: incident.situation.since or incident.opened)
    impact = impact_of(active)
    scale = card.scale([incident.situation for incident in active if not incident.calm])
    lines = "".join(f"\n{line}" for line in (impact and f"{impact.capitalize()}.", scale) if line)
    parts: list[Part] = [say(f"{mark} ", Strong(title), *alert.began(oldest), lines)]
    for group in groups[:_GROUPS]:
        parts.append(_group(group, quote=len(groups) > 1, past=not active))
    finding = lead.situation.troubles[0].finding if lead.situation.troubles else None
    if active and len(groups) == 1 and finding and finding.excerpt:
        parts.append(Verbatim(finding.excerpt))
    if rest := [incident.name for group in groups[_GROUPS:] for incident in group]:
        parts.append(say(f"With {phrases.counted(len(groups) - _GROUPS, 'other cause')}: {name_list(rest, 3)}."))
    if progress := _progress(incidents):
        parts.append(say(progress))
    if active and len(groups) == 1 and finding and finding.next_step:
        parts += findings.next_step(finding)
    taken = next((incident for incident in still_open if incident.ack or incident.mute), None)
    every = taken if taken and all(i.ack or i.mute for i in active) else next((i for i in active if not i.ack), lead)
    parts.append(
        say(
            *alert.attention(every, message),
            f"One {_noun(incidents)} in full: ",
            Code(f"{command} status {lead.name}"),
            aside=True,
        )
    )
    parts.append(_buttons(still_open))
    gist = f"{mark} {title}{f', {impact}' * bool(impact)}. "
    gist += f"{lead.situation.title}. {wording.cause_line(lead.situation)}" if active else ""
    return Document(wording.gist(gist.strip()), tuple(parts))


def impact_of(incidents: Sequence[Incident]) -> str:
    active = (i for i in incidents if i.phase is Phase.ACTIVE and i.topic is not Topic.BLIND)
    return card.shared_impact([incident.situation for incident in active])


def for_team(message: Message, incidents: Sequence[Incident]) -> Document:
    """It names nothing of the incident but the set: the cause and the failing tenant may be another team's."""
    waiters = [(i, waiter) for i in incidents for waiter in i.waiters if waiter.channel == message.channel]
    waiting = [(incident, waiter) for incident, waiter in waiters if not waiter.done]
    shown = waiting or waiters
    names = list(dict.fromkeys(waiter.name for _, waiter in shown))
    sets = name_list(list(dict.fromkeys(incident.name for incident, _ in shown)), 3)
    who, one = phrases.listed(Names(tuple(names[:3]), len(names))), len(names) == 1
    if not waiters or (waiting and not any(i.open or i.catching_up or i.situation.reverted for i, _ in waiting)):
        title = f"This wait in {name_list([incident.name for incident in incidents], 3)} is no longer followed"
        return Document(f"⚪ {title}", (say("⚪ ", Strong(title)),))
    if all(incident.situation.reverted for incident, _ in shown):
        mark, title, reason = "✅", f"The change that {who} waited for in {sets} was reverted", ""
    elif not waiting:
        mark, title, reason = "✅", f"{who} now {'has' if one else 'have'} the change in {sets}", ""
    else:
        mark, title = "⏸", f"{who} {'is' if one else 'are'} waiting for a change in {sets}"
        held = [incident for incident, _ in waiting if incident.open]
        reached = [waiter.name for incident, waiter in waiting if waiter.app in incident.unproven]
        if reached:
            there = "waits there on purpose" if all(incident.calm for incident in held) else "is held up there"
            reason = f"The rollout has reached {name_list(list(dict.fromkeys(reached)), 3)} and {there}."
        elif not held:
            reason = "What held the rollout up is over."
        elif all(incident.calm for incident in held):
            reason = "The rollout waits on purpose before it gets there. There is nothing to do on your side."
        else:
            reason = "The rollout is held up before it gets there. There is nothing to do on your side."
    lines = [waiter.serves for _, waiter in shown[:_TEAM_LINES]]
    lines += [f"And {len(shown) - _TEAM_LINES:,} more."] * (len(shown) > _TEAM_LINES)
    return Document(f"{mark} {title}", (say(f"{mark} ", Strong(title)), say("\n".join(filter(None, (*lines, reason))))))


def _noun(incidents: Sequence[Incident]) -> str:
    return "app" if all(incident.rollout.startswith(f"{Kind.APPLICATION}/") for incident in incidents) else "set"


def _closing_mark(incidents: Sequence[Incident]) -> str:
    return "✅" if any(incident.phase is Phase.RESOLVED for incident in incidents) else "⚪"


def _title(
    message: Message, incidents: Sequence[Incident], active: Sequence[Incident], still_open: Sequence[Incident]
) -> str:
    if not still_open:
        word = "Resolved" if all(incident.phase is Phase.RESOLVED for incident in incidents) else "Closed"
        which = "that were there at the start" if message.form is Form.SUMMARY else "incidents"
        return f"{word}: all {len(incidents):,} {which}"
    if not active:
        return f"{len(still_open):,} of {len(incidents):,} incidents are not proven over"
    if message.form is Form.SUMMARY:
        return f"{phrases.counted(len(active), 'problem')} from before stepwatch started"
    if any(incident.topic is Topic.BLIND for incident in active):
        return f"{phrases.counted(len(active), 'incident')} at once"
    count = len({incident.rollout for incident in active})
    sets = phrases.counted(count, _noun(active))
    if message.shared:
        return f"{sets} {'fails' if count == 1 else 'fail'} because of {message.shared}"
    if all(incident.calm for incident in active):
        return f"{sets} {'is' if count == 1 else 'are'} worth a look"
    return f"{sets} {'needs' if count == 1 else 'need'} attention"


def _by_cause(incidents: Sequence[Incident]) -> list[list[Incident]]:
    """Faults first, then tenants that are down, then the cause that most sets have."""
    groups: dict[object, list[Incident]] = {}
    for incident in incidents:
        troubles = incident.situation.troubles
        key = (incident.topic, incident.situation.shared or (troubles[0].finding.cause if troubles else ""))
        groups.setdefault(key, []).append(incident)
    order = list(Topic)
    return sorted(
        groups.values(),
        key=lambda group: (order.index(group[0].topic), not any(i.situation.down.count for i in group), -len(group)),
    )


def _group(group: Sequence[Incident], *, quote: bool, past: bool) -> Paragraph:
    situation = group[0].situation
    line = wording.cause_line(situation)
    rest = Names(tuple(incident.name for incident in group[1:4]), len(group) - 1)
    noun = f"more {_noun(group)}"
    others = (
        f"\n{'The same' if situation.shared else 'The same kind of trouble'} in {phrases.listed(rest, noun)}."
        * bool(rest.count)
    )
    if past:
        return say(f"Was: {situation.title}. {line}{others}", aside=True)
    log_line = phrases.shorten(wording.quote(situation), 120) if quote else ""
    limited = _VISIBILITY_WORDS[situation.troubles[0].sight] if situation.troubles else ""
    down = wording.also_down(situation)
    return say(
        Strong(situation.title),
        f"\n{line}{down}",
        " " if log_line else "",
        Code(log_line) if log_line else "",
        limited,
        others,
    )


def _progress(incidents: Sequence[Incident]) -> str:
    phases = Counter(_PHASE_WORDS.get(i.phase, "closed") for i in incidents if i.phase is not Phase.ACTIVE)
    if not phases or phases == {"resolved": len(incidents)}:
        return ""
    return f"Of the {len(incidents):,} in this message: {', '.join(f'{n:,} {words}' for words, n in phases.items())}."


def _buttons(still_open: Sequence[Incident]) -> Buttons:
    alarms = [incident for incident in still_open if not incident.calm]
    buttons = [Button("List them", "incidents" if still_open else "incidents closed")]
    buttons += [alert.ACK] * any(incident.ack is None for incident in alarms)
    buttons += [alert.SNOOZE] * any(incident.mute is None for incident in alarms)
    return Buttons(tuple(buttons))
