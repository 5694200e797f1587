"""The inbound side of Slack: takes requests off the socket, and answers each in a pool that suits it."""

import contextlib
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import structlog
from slack_sdk import WebClient

from bot.errors import UserError
from bot.slack.client import Identity
from bot.slack.commands import past_times, times
from bot.slack.commands.access import Access
from bot.slack.commands.context import Sources
from bot.slack.commands.membership import Membership
from bot.slack.commands.parsing import CHANGING, Question, Verb, parse
from bot.slack.commands.request import Request, Trigger
from bot.slack.commands.responder import Responder
from bot.slack.commands.router import Reply, Router
from bot.slack.connection import Connection
from bot.slack.errors import SlackFailure, failures
from bot.slack.options import ChatOptions
from bot.views.document import remark

__all__ = ["Listener", "Sources"]

log = structlog.get_logger()

_REMEMBERED = 86400.0  # seconds for which an answered mention is known; edits of older ones are ignored
_SAME_ANSWER = 300.0  # seconds
_WAITING = 200  # requests in one pool
_READ_A_CLUSTER = frozenset({Verb.LOGS, Verb.EVENTS, Verb.COMPARE})
_ABOUT_THE_PAST = frozenset({Verb.HISTORY, Verb.RELEASES, Verb.CHANGES})
_NAMED_PEOPLE = 5
_BUSY = "Too many questions are waiting. Ask again in a minute."
_FAILED = "I could not answer that. The error is in my log."


class _BoundedPool:
    """A pool with a bounded queue, so that one kind of slow work holds up only its own kind."""

    def __init__(self, name: str, threads: int) -> None:
        self.executor = ThreadPoolExecutor(threads, f"slack-{name}")
        self.room = threading.Semaphore(_WAITING)


class Listener:
    """Answers slash commands, mentions, direct messages and clicks, on every replica."""

    def __init__(
        self,
        options: ChatOptions,
        sources: Sources,
        client: WebClient,
        app_token: str,
        identity: Identity,
        channel_ids: Mapping[str, str],
        identify: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`channel_ids` has the id of each of `options.named_channels`. `identify` may add one that is asked in."""
        self._identify = identify
        self._membership = Membership(client, identity, options.other_workspaces)
        self._repository = sources.archive
        self._client = client
        self._stopping = threading.Event()
        self._router = Router(options, Access(options, identity.team_id, channel_ids), sources)
        self._responder = Responder(client, self._stopping)
        self._private = _BoundedPool("private", 8)
        self._threads = _BoundedPool("threads", 4)  # posts may have to wait out a channel's rate limit
        self._clusters = _BoundedPool("clusters", 8)
        self._connection = Connection(client, app_token, identity, self._take)

    @property
    def connected(self) -> bool:
        return self._connection.connected

    def start(self) -> None:
        """Returns at once, and connects when Slack can be reached."""
        self._connection.start()

    def stop(self) -> None:
        """Questions that are being answered still get their answer."""
        self._connection.stop()
        self._stopping.set()
        for pool in (self._private, self._threads, self._clusters):
            pool.executor.shutdown(wait=False, cancel_futures=True)

    def _take(self, request: Request) -> None:
        pool = self._threads if request.in_public else self._private
        question = _question(request)
        if question.verb in _READ_A_CLUSTER:
            pool = self._clusters
        if pool.room.acquire(blocking=False):
            pool.executor.submit(self._serve, request, pool, question)
        elif self._private.room.acquire(blocking=False):
            self._private.executor.submit(self._serve, request, self._private, Reply(remark(_BUSY)))
        else:
            log.warning("request_dropped", user=request.user, cause="too many are waiting")

    def _serve(self, request: Request, pool: _BoundedPool, task: Question | Reply) -> None:
        """`task` is the question to answer, or a reply that only has to be sent."""
        try:
            if request.trigger is Trigger.MENTION and not self._is_new(request):
                return
            if request.trigger is Trigger.BUTTON and request.in_public and not self._is_first_click(request):
                request = replace(request, in_public=False)
            answer = task if isinstance(task, Reply) else self._answer(request, task)
            (self._responder.openly if answer.public else self._responder.privately)(request, answer.document)
        except SlackFailure as failure:
            log.warning("answer_not_sent", user=request.user, channel=request.channel, cause=str(failure))
        except Exception:  # the top of a thread: a pool would keep it to itself
            log.exception("answer_not_sent", user=request.user, channel=request.channel)
        finally:
            pool.room.release()

    def _answer(self, request: Request, question: Question) -> Reply:
        try:
            self._identify(request.channel)  # Apps get no event for an invitation unless they subscribe to one.
            return self._router.answer(self._with_profile(self._membership.resolve(request), question))
        except Exception:  # whatever went wrong, the one who asked must not be left waiting
            log.exception("answer_failed", user=request.user, asked=request.text[:200])
            return Reply(remark(_FAILED))

    def _with_profile(self, request: Request, question: Question) -> Request:
        """A timeline is read outside Slack, where an id tells nobody who acked. "Till 9am" needs the asker's zone."""
        needs_zone = question.verb in (Verb.SNOOZE, Verb.MUTE) and times.needs_zone(question.rest)
        needs_zone = needs_zone or (question.verb in _ABOUT_THE_PAST and past_times.needs_zone(request.text))
        if question.verb in (Verb.ASSIGN, Verb.NOTE):
            people = {person: self._profile(person) for person in question.people[:_NAMED_PEOPLE]}
            request = replace(request, names={person: user["name"] for person, user in people.items() if user})
        needs_name = question.verb in CHANGING and not request.user_name
        if (needs_zone or needs_name) and (user := self._profile(request.user)):
            return replace(request, user_name=user["name"], time_zone=user.get("tz") or "")
        return request

    def _profile(self, user: str) -> Mapping[str, str]:
        """Empty without the scope users:read."""
        with contextlib.suppress(SlackFailure), failures():
            return dict(self._client.users_info(user=user)["user"])
        return {}

    def _is_new(self, request: Request) -> bool:
        """A retry may be the only delivery, and an edit may be what added the mention, so neither is just dropped."""
        if time.time() - float(request.message) > _REMEMBERED:
            return False
        return self._repository.claim(f"mention/{request.channel}/{request.message}", _REMEMBERED)

    def _is_first_click(self, request: Request) -> bool:
        """When a whole team taps Full log, the thread gets it once, and the others get it privately."""
        return self._repository.claim(f"click/{request.channel}/{request.parent}/{request.text}", _SAME_ANSWER)


def _question(request: Request) -> Question:
    try:
        question = parse(request.text, clicked=request.trigger is Trigger.BUTTON)
    except UserError:
        return Question(None)
    # The router knows the names of sets and tenants, and with those a guess may turn out to be a plain order.
    return replace(question, verb=question.verb or question.guess)
