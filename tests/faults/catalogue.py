"""The faults. Each is done around one change in the cluster, and aims at the call to Slack that the change causes."""

import contextlib
import os
import random
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bot.slack.errors import PASSING_ERRORS
from tests.faults.rig import Rig
from tests.lab.proxy import Mode
from tests.lab.slack import Fault
from tests.lab.throttling import throttled
from tests.lab.waiting import wait_until


@dataclass(frozen=True)
class Moment:
    rig: Rig
    chance: random.Random
    change: Callable[[], None]
    method: str  # of the call that is aimed at
    aimed_at: Callable[[dict], bool]
    shown: Callable[[], bool]  # Slack shows the change

    def last(self, least: float, most: float) -> None:
        time.sleep(self.chance.uniform(least, most))

    def hold(self, *, after_write: bool = False):
        """Makes the change, and holds the call that it causes."""
        gate = self.rig.slack.gate(self.method, after_write=after_write, when=self.aimed_at)
        self.change()
        gate.wait(90)
        return gate

    def await_shown(self, timeout: float) -> None:
        self.rig.slack.workspace.wait_for(self.shown, timeout)


@dataclass(frozen=True)
class Kind:
    name: str
    do: Callable[[Moment], None]
    needs_redis: bool = False
    unfenced: bool = False  # a frozen leader or a lost store: a duplicate is excused if it is gone within a minute
    weight: float = 1  # the long ones come less often
    forgets: bool = False  # no replica and no store is left that knows who follows what
    group: str = ""  # "Sentinel" or "Cluster": it is done only to an install on such a Redis


def kill_before_send(m: Moment) -> None:
    gate = m.hold()
    with m.rig.failing_over():
        m.rig.leader().stop()
        gate.drop()


def kill_during_send(m: Moment) -> None:
    gate = m.hold()
    with m.rig.failing_over():
        m.rig.leader().stop()
        m.last(0, 1.5)
        gate.release()


def kill_after_send(m: Moment) -> None:
    gate = m.hold(after_write=True)
    with m.rig.failing_over():
        m.rig.leader().stop()
        gate.release()


def stop_at_random(how: str, m: Moment) -> None:
    leader = m.rig.leader()
    m.change()
    m.last(0, 0.3)
    with m.rig.failing_over():
        getattr(leader, how)()


def kill_all_after_send(m: Moment) -> None:
    gate = m.hold(after_write=True)
    for bot in m.rig.bots:
        bot.stop()
    gate.release()


def freeze(when: str, m: Moment) -> None:
    """A call that is held before its write lands only as the leader wakes, after its successor has acted."""
    leader = m.rig.leader()
    gate = None if when == "idle" else m.hold(after_write=when == "after")
    with m.rig.failing_over():
        os.kill(leader.pid, signal.SIGSTOP)
        if gate is None:
            m.change()
    m.await_shown(20)
    m.last(0, 2)
    if gate:
        gate.release()


def redis_fault(mode: Mode, m: Moment) -> None:
    for proxy in m.rig.to_redis.values():
        proxy.switch(mode, delay=m.chance.uniform(0.2, 2.5))
    m.last(0, 3)
    m.change()
    m.last(1, 10)


def redis_killed(m: Moment) -> None:
    m.rig.redis.stop()
    m.last(0, 8)
    m.change()
    m.last(1, 5)


def redis_frozen(m: Moment) -> None:
    """What was sent to it meanwhile is all carried out when it wakes."""
    m.rig.redis.freeze()
    m.change()
    m.last(2, 10)


def redis_emptied(m: Moment) -> None:
    gate = m.hold(after_write=m.chance.random() < 0.5)
    m.rig.empty_store()
    m.last(0, 1)
    gate.release()


def leader_cut_off(m: Moment) -> None:
    """Both lead: one by the lease, the other from memory."""
    with m.rig.failing_over():
        m.rig.to_redis[m.rig.leader()].switch(m.chance.choice([Mode.REFUSE, Mode.SILENT]))
    m.change()
    m.last(1, 6)


def redis_away_and_leader_killed(m: Moment) -> None:
    """What the leader sent was never stored."""
    leader = m.rig.leader()
    m.rig.redis.stop()
    gate = m.hold(after_write=True)
    leader.stop()
    gate.release()
    m.last(0, 5)


def redis_away_for_long(m: Moment) -> None:
    """Long enough for the standby to act as well, or in place of a leader that died."""
    leader = m.rig.leader()
    m.rig.redis.stop()
    if m.chance.random() < 0.5:
        leader.stop()
    m.last(55, 70)
    m.change()
    m.await_shown(45)
    if not m.shown():
        raise TimeoutError("Nothing was sent while Redis was away.")
    m.last(8, 10)


def store_and_processes_lost(m: Moment) -> None:
    gate = m.hold(after_write=True)
    for bot in m.rig.bots:
        bot.stop()
    gate.release()
    m.rig.empty_store()


def primary_killed(m: Moment) -> None:
    m.rig.group.kill_primary()
    m.last(0, 2)
    m.change()
    m.rig.group.await_promotion()


def last_writes_lost(m: Moment, *, with_leader: bool = False) -> None:
    """The primary dies before its replica has heard of the change, or of the message that went out for it."""
    leader = m.rig.leader()
    m.rig.group.pause_replication()
    m.change()
    m.await_shown(4)  # Sentinel does not promote a replica that has been cut off for much longer.
    m.rig.group.kill_primary()
    if with_leader:
        leader.stop()
    m.rig.group.await_promotion()


def api_unusable_at_start(m: Moment, *, busy: bool) -> None:
    """Every replica must wait for it, and be at work within 30 s of its return."""
    rig = m.rig
    for bot in rig.bots:
        bot.terminate()
    with contextlib.ExitStack() as fault:
        for proxy in rig.to_api.values():
            if busy:
                fault.enter_context(throttled(proxy, m.chance.choice([1, 5, 120]), rig.api_certificate))
            else:
                proxy.switch(m.chance.choice([Mode.REFUSE, Mode.SILENT]))
                fault.callback(proxy.switch, Mode.PASS)
        for bot in rig.bots:
            waits = bot.output.count("waiting_for_hub")
            bot.launch()
            wait_until(lambda: bot.output.count("waiting_for_hub") > waits, "it to wait for the hub")  # noqa: B023
        m.change()
        m.last(1, 10)
    rig.await_work(30)


def api_fault(mode: Mode, m: Moment) -> None:
    """The change comes late in the fault, so that an open incident first goes unseen for a while."""
    for proxy in m.rig.to_api.values():
        proxy.switch(mode, delay=m.chance.uniform(0.3, 2))
    m.last(3, 10)
    m.change()
    m.last(0, 3)


def api_down_and_leader_killed(m: Moment) -> None:
    for proxy in m.rig.to_api.values():
        proxy.switch(Mode.REFUSE)
    with m.rig.failing_over():
        m.rig.leader().stop()
    m.last(2, 4)
    m.change()


def api_silent_and_leader_killed(m: Moment) -> None:
    """The standby's watches die unnoticed, so it takes over with a view from before the change."""
    leader = m.rig.leader()
    for bot, proxy in m.rig.to_api.items():
        proxy.switch(Mode.PASS if bot is leader else Mode.SILENT)
    m.change()
    m.await_shown(90)
    with m.rig.failing_over():
        leader.stop()
    m.last(3, 5)


def slack_down(m: Moment) -> None:
    with m.rig.slack.outage():
        m.change()
        m.last(2, 10)


def slack_fault(fault: Fault, longest: float, m: Moment) -> None:
    seconds, times = m.chance.uniform(1, longest), m.chance.randint(1, 2)
    trap = m.rig.slack.inject(m.method, fault, times=times, seconds=seconds, when=m.aimed_at)
    m.change()
    m.rig.slack.wait_for(lambda: trap.hits, 90, "the call that the fault aims at")
    m.await_shown(45)


def slack_drops_every_reply(m: Moment) -> None:
    m.rig.slack.inject("*", Fault.DROP_REPLY, times=None)
    m.change()
    m.last(2, 10)


def socket_refresh(m: Moment) -> None:
    gate = m.hold()
    m.rig.slack.disconnect(m.chance.choice(["refresh_requested", "warning", None]))
    gate.release()


def stop_during_limited_refresh(m: Moment) -> None:
    leader = m.rig.leader()
    m.rig.slack.inject("apps.connections.open", Fault.RATE_LIMITED, times=None, seconds=45)
    m.rig.slack.disconnect()
    m.last(0.5, 1)
    m.change()
    with m.rig.failing_over():
        leader.terminate()


def passing_error(m: Moment) -> None:
    error = m.chance.choice([*sorted(PASSING_ERRORS), "never_heard_of"])
    trap = m.rig.slack.inject(m.method, Fault.ERROR, times=m.chance.randint(1, 4), error=error, when=m.aimed_at)
    m.change()
    m.rig.slack.wait_for(lambda: trap.hits, 90, "the call that the fault aims at")
    m.await_shown(45)


def restart_without_channel_lookup(m: Moment) -> None:
    m.rig.slack.inject("users.conversations", Fault.RATE_LIMITED, times=None, seconds=20)
    for bot in m.rig.bots:
        bot.terminate()
    for bot in m.rig.bots:
        bot.launch()
    m.rig.await_calm()
    m.change()
    m.await_shown(45)
    if not m.shown():
        raise TimeoutError("Nothing was sent while channels could not be listed.")


def socket_refused(condition: str, m: Moment) -> None:
    with getattr(m.rig.slack, condition)():
        m.change()
        m.await_shown(45)
        if not m.shown():
            raise TimeoutError("Nothing was sent while the socket was refused.")
        m.last(2, 8)


KINDS = (
    Kind("kill -9 before a send", kill_before_send),
    Kind("kill -9 during a send", kill_during_send),
    Kind("kill -9 after a send", kill_after_send),
    Kind("kill -9 at a random moment", partial(stop_at_random, "stop")),
    Kind("kill -9 of every replica", kill_all_after_send, needs_redis=True),
    Kind("SIGTERM at a random moment", partial(stop_at_random, "terminate")),
    Kind("leader frozen while idle", partial(freeze, "idle"), needs_redis=True, unfenced=True),
    Kind("leader frozen during a send", partial(freeze, "during"), needs_redis=True, unfenced=True),
    Kind("leader frozen after a send", partial(freeze, "after"), needs_redis=True, unfenced=True),
    Kind("Redis down", redis_killed, needs_redis=True),
    Kind("Redis slow", partial(redis_fault, Mode.SLOW), needs_redis=True),
    Kind("Redis dropping replies", partial(redis_fault, Mode.DROP_REPLIES), needs_redis=True),
    Kind("Redis frozen", redis_frozen, needs_redis=True),
    Kind("Redis emptied", redis_emptied, needs_redis=True, unfenced=True),
    Kind("Redis cut off from the leader", leader_cut_off, needs_redis=True, unfenced=True),
    Kind("Redis down and the leader killed", redis_away_and_leader_killed, needs_redis=True, unfenced=True),
    Kind("Redis down for over a minute", redis_away_for_long, needs_redis=True, unfenced=True, weight=0.5),
    Kind("store and every replica lost", store_and_processes_lost, unfenced=True, forgets=True),
    Kind("API server down", partial(api_fault, Mode.REFUSE)),
    Kind("API server slow", partial(api_fault, Mode.SLOW)),
    Kind("API server dropping replies", partial(api_fault, Mode.DROP_REPLIES), weight=0.6),
    Kind("API server down and the leader killed", api_down_and_leader_killed),
    Kind("API server silent to the successor", api_silent_and_leader_killed, needs_redis=True, weight=0.6),
    Kind("API server away at the start", partial(api_unusable_at_start, busy=False), weight=0.6),
    Kind("API server answering 429 at the start", partial(api_unusable_at_start, busy=True), weight=0.6),
    *(
        Kind(f"Redis {group} failover{how}", do, needs_redis=True, unfenced=bool(how), group=group)
        for group in ("Sentinel", "Cluster")
        for how, do in (
            ("", primary_killed),
            (" that loses the last writes", last_writes_lost),
            (" that loses the last writes and the leader", partial(last_writes_lost, with_leader=True)),
        )
    ),
    Kind("Slack down", slack_down),
    Kind("Slack slow to write", partial(slack_fault, Fault.SLOW, 12)),
    Kind("Slack slow to answer", partial(slack_fault, Fault.SLOW_REPLY, 12)),
    Kind("Slack dropping a reply", partial(slack_fault, Fault.DROP_REPLY, 1)),
    Kind("Slack dropping every reply", slack_drops_every_reply),
    Kind("Slack reporting an error after a write", partial(slack_fault, Fault.ERROR_AFTER_WRITE, 1)),
    Kind("Slack 429", partial(slack_fault, Fault.RATE_LIMITED, 6)),
    Kind("Slack socket refresh", socket_refresh),
    Kind("Slack socket refresh rate-limited, then SIGTERM", stop_during_limited_refresh),
    Kind("Slack giving an error that passes", passing_error),
    Kind("Slack not listing channels after a restart", restart_without_channel_lookup),
    Kind("Slack socket switched off", partial(socket_refused, "socket_mode_off"), weight=0.5),
    Kind("Slack sockets used up", partial(socket_refused, "sockets_used_up"), weight=0.5),
)
