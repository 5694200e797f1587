"""What it means for the bot to be alive, to be ready, and to be doing its job.

The wording is fixed, because the probes answer anyone who can reach the port. The details are in the log.
"""

from bot.service.health.components import Components

Checks = dict[str, str]
"""By name, what is wrong, or nothing."""

# The loop and the notifier step every second. This leaves room for a first pass over a large fleet on a slow CPU.
_HUNG_AFTER = 120.0
# Longer than Slack's rate limits make a burst wait.
_OUTBOX_STUCK_AFTER = 300.0


def liveness(components: Components) -> Checks:
    """Only what a restart can mend. Restarting in an outage of the store would lose what is held in memory."""
    return {
        "loop": _hung(components.loop.idle_for),
        "desk": "has stopped" if components.notifier.failure else _hung(components.notifier.idle_for),
    }


def readiness(components: Components) -> Checks:
    """Whether this replica could take over, so that a rollout with a wrong token, Role or Redis stops at one pod.

    Spoke clusters and the outbox are left out: they are the same for every replica, and would hold up their own fix.
    """
    report = components.loop.report
    hub = "is still being listed" if report is None else "" if report.sets_visible else "gives no fresh data"
    return liveness(components) | {
        "hub": "does not answer" if components.fleet.hub_away else hub,
        "slack": "" if components.slack_connected() else "is not connected",
        "store": "does not answer" if components.repository.away else "",
    }


def alerting(components: Components) -> Checks:
    """Whether an incident that began now would reach people."""
    age = components.notifier.outbox_age
    why = f" ({problem})" if (problem := components.notifier.delivery_problem) else ""
    return readiness(components) | {
        "outbox": f"a message has waited {age:.0f} s{why}" if age > _OUTBOX_STUCK_AFTER else ""
    }


def _hung(idle: float) -> str:
    return f"has not turned for {idle:.0f} s" if idle > _HUNG_AFTER else ""
