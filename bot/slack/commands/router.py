"""From a request to its answer: who may ask, who will read it, and what goes into the audit log."""

import threading
import time
from _thread import LockType
from collections.abc import Callable
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import structlog

from bot.errors import UserError
from bot.model.report import Report
from bot.notify.channel_rules import Permissions
from bot.notify.records import Form, Incident
from bot.slack.commands import (
    changes,
    evidence,
    follow,
    handover,
    help,
    mutes,
    openings,
    overview,
    read_only,
    releases,
    review,
    status,
    unplaced,
    where,
)
from bot.slack.commands.access import Access, Denied, Visible, narrow, refusal
from bot.slack.commands.context import CommandContext, Sources
from bot.slack.commands.parsing import CHANGING, Question, Verb, bare, parse
from bot.slack.commands.request import Request, Trigger
from bot.slack.commands.vocabulary import FOLLOWING
from bot.slack.options import ChatOptions
from bot.store.base import StoreUnavailable
from bot.views.document import Button, Buttons, Document, Mention, Part, remark, say
from bot.views.names import UnclearName

log = structlog.get_logger()

_ANSWERS: dict[Verb | None, Callable[[CommandContext], Document]] = {
    Verb.STATUS: status.status,
    Verb.WHY: status.why,
    Verb.BLOCKED: status.blocked,
    Verb.VERSIONS: status.versions,
    Verb.HISTORY: status.history,
    Verb.IMPACT: overview.impact,
    Verb.CHANGES: changes.changes,
    Verb.RELEASES: releases.releases,
    Verb.WHERE: where.where,
    Verb.RUNBOOK: overview.runbook,
    Verb.DIGEST: overview.digest,
    Verb.RETRY: read_only.retry,
    Verb.ROLLBACK: read_only.rollback,
    Verb.SKIP: read_only.skip,
    Verb.INCIDENTS: review.incidents,
    Verb.TIMELINE: review.timeline,
    Verb.STATS: review.stats,
    Verb.LOGS: evidence.logs,
    Verb.EVENTS: evidence.events,
    Verb.COMPARE: evidence.compare,
    Verb.SNAPSHOT: evidence.snapshot,
    Verb.ACK: handover.ack,
    Verb.UNACK: handover.unack,
    Verb.ASSIGN: handover.assign,
    Verb.NOTE: handover.note,
    Verb.ESCALATE: handover.escalate,
    Verb.CLOSE: handover.close,
    Verb.SNOOZE: mutes.snooze,
    Verb.MUTE: mutes.mute,
    Verb.UNMUTE: mutes.unmute,
    Verb.MUTES: mutes.mutes,
    Verb.FOLLOW: follow.follow,
    Verb.UNFOLLOW: follow.unfollow,
    Verb.FOLLOWING: follow.following,
    Verb.HELP: help.help_,
    None: unplaced.answer,
}
_NEED_NO_REPORT = {Verb.INCIDENTS, Verb.TIMELINE, Verb.SNAPSHOT, Verb.ACK, Verb.SNOOZE, Verb.MUTES, Verb.HELP, None}
_NEED_NO_REPORT |= {Verb.UNFOLLOW, Verb.FOLLOWING}
_POSTED_BY_THE_LEADER = {Verb.UNACK, Verb.ASSIGN, Verb.NOTE, Verb.ESCALATE, Verb.CLOSE}
_FROM_REPORT_ONLY = {Verb.STATUS, Verb.WHY, Verb.BLOCKED, Verb.VERSIONS}
_ABOUT_ALL_SETS = {*_FROM_REPORT_ONLY, Verb.IMPACT, Verb.DIGEST, Verb.SKIP, Verb.RELEASES, Verb.WHERE}
_CACHED_ANSWERS = 16  # for one report and set of permissions
_CacheEntry = tuple[LockType, list[Document]]
_AUDITED = {*CHANGING, Verb.LOGS, Verb.COMPARE, Verb.SNAPSHOT}
_PARTIAL = say("This covers only what this channel is shown.", aside=True)
_NO_REPORT = Report(0, sets_visible=False)


@dataclass(frozen=True, slots=True)
class Reply:
    document: Document
    public: bool = False


class Router:
    """Checks a request's access, narrows the report for its readers, and runs its command. It is thread-safe."""

    def __init__(self, options: ChatOptions, access: Access, sources: Sources) -> None:
        self._options = options
        self._access = access
        self._sources = sources
        self._narrowed: dict[Permissions, Visible] = {}
        self._answers: WeakKeyDictionary[Visible, dict[object, _CacheEntry]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def answer(self, request: Request) -> Reply:
        """Mistakes and refusals are told privately, so that they make no noise."""
        question = Question(None)
        try:
            channel, person = self._access.permissions(request)
            known = self._visible(self._sources.report() or _NO_REPORT, person).names
            question = parse(request.text, known, clicked=request.trigger is Trigger.BUTTON)
            answer = self._answer(request, question, channel, person)
        except Denied as denial:
            _audit(request, question, "denied", str(denial))
            return Reply(remark(str(denial)))
        except (UserError, StoreUnavailable) as problem:
            if question.verb in _AUDITED:
                _audit(request, question, "failed", str(problem))
            return Reply(_error_reply(problem, question))
        if question.verb in _AUDITED:
            _audit(request, question, "public" if answer.public else "private", answer.document.gist)
        return answer

    def _answer(self, request: Request, question: Question, channel: Permissions, person: Permissions) -> Reply:
        verb = question.verb
        if reason := verb and refusal(channel if question.share else person, verb):
            raise Denied(reason)
        # What only this person may see is still answered, privately. A click that acks or snoozes shows in the
        # message that was clicked, and needs no reply for everyone.
        for_all = verb is not None and verb not in (Verb.HELP, *FOLLOWING) and not refusal(channel, verb)
        quiet = (request.trigger is Trigger.BUTTON and verb in CHANGING) or verb in _POSTED_BY_THE_LEADER
        public = (question.share and verb not in (None, *FOLLOWING)) or (request.in_public and for_all and not quiet)
        report = self._sources.report()
        if report is None and verb not in _NEED_NO_REPORT:
            raise UserError("I have just started and have not read the cluster yet. Ask again in a moment.")
        visible = self._visible(report or _NO_REPORT, channel if public or question.share else person)
        thread = tuple(visible.incidents(self._thread(request)))
        context = CommandContext(request, question, visible, thread, self._sources, self._options, time.time())
        context = openings.with_release(context)
        verb = context.question.verb
        document = self._cached(context) if verb in _FROM_REPORT_ONLY else _ANSWERS[verb](context)
        parts = (*openings.opening(context), *document.parts)
        share = Button("Share with channel", f"share {request.text}")
        offered = [share] if for_all and not public and not request.parent and verb not in CHANGING else []
        # Without this note, "nobody is waiting" would be read as true of the whole fleet.
        partial = verb in _ABOUT_ALL_SETS and not visible.permissions.whole_fleet
        parts = _with_buttons((*parts, *[_PARTIAL] * partial), visible.permissions, offered)
        if public and request.trigger is not Trigger.MENTION and verb not in CHANGING:
            # A click's answer lands in a thread that may be closed, and the mention leads there. A share needs none.
            who = (
                (request.user_name or request.user, " shared:")
                if question.share
                else (Mention(request.user), " asked:")
            )
            parts = (say(*who, aside=True), *parts)
        return Reply(replace(document, parts=parts), public)

    def _cached(self, context: CommandContext) -> Document:
        """Many people ask the same after an alert, and an answer about 2,500 tenants is worth computing only once."""
        key = context.question, tuple(incident.id for incident in context.thread)
        with self._lock:
            known = self._answers.setdefault(context.visible, {})
            lock, kept = known.setdefault(key, (threading.Lock(), []))
            if len(known) > _CACHED_ANSWERS:
                del known[next(iter(known))]
        with lock:
            if not kept:
                kept.append(_ANSWERS[context.question.verb](context))
        return kept[0]

    def _visible(self, report: Report, permissions: Permissions) -> Visible:
        # Without the lock, each question of a burst would narrow the same report again.
        with self._lock:
            visible = self._narrowed[permissions] = narrow(report, permissions, self._narrowed.get(permissions))
            # Readers who stopped asking must not keep an old report alive.
            for idle in [known for known, kept in self._narrowed.items() if kept.whole.at < report.at - 60]:
                del self._narrowed[idle]
        return visible

    def _thread(self, request: Request) -> tuple[Incident, ...]:
        thread = self._sources.archive.thread(request.channel, request.parent) if request.parent else None
        # A tenant's team is told that it waits, and nothing of the incident.
        return thread.incidents if thread and thread.message.form is not Form.TEAM else ()


def _with_buttons(parts: tuple[Part, ...], permissions: Permissions, more: list[Button]) -> tuple[Part, ...]:
    """One row at the end, with no button that would only be refused."""
    buttons = [button for part in parts if isinstance(part, Buttons) for button in part.buttons]
    kept = [b for b in buttons if not ((verb := parse(b.words).verb) and refusal(permissions, verb))]
    return (*(part for part in parts if not isinstance(part, Buttons)), Buttons((*kept, *more)))


def _error_reply(problem: Exception, question: Question) -> Document:
    if isinstance(problem, StoreUnavailable):
        return remark(f"That is in the store, which does not answer now ({problem}). Ask again later.")
    if not isinstance(problem, UnclearName):
        return remark(str(problem))
    # Each choice asks the same again, with the name that the message quotes replaced.
    words = question.rest if question.verb in CHANGING else question.words
    others = " ".join(word for word in words if f"'{bare(word)}'" not in str(problem))
    if question.verb is Verb.ASSIGN:
        others = " ".join(f"<@{person}>" for person in question.people)
    return problem.document(f"{'share ' * question.share}{question.verb}", others)


def _audit(request: Request, question: Question, outcome: str, detail: str) -> None:
    log.info(
        "audit",
        verb=question.verb,
        asked=" ".join(question.words)[:200],
        people=list(question.people),
        outcome=outcome,
        detail=detail,
        user=request.user,
        user_name=request.user_name,
        workspace=request.team,
        channel=request.channel,
        way=request.trigger,
    )
