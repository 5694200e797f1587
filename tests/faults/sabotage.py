"""`python sabotage.py NAME run` is stepwatch with one safeguard taken out, to show that the checks notice."""

import sys


def no_looking():
    """Sends again without looking for what was sent, and removes nothing."""
    from bot.slack.delivery.api import SlackApi

    thread = SlackApi.thread
    SlackApi.history = lambda *_: []
    SlackApi.thread = lambda *arguments: (thread(*arguments) or [])[:1]


def no_outbox():
    """Keeps the incident and forgets its unsent messages."""
    from bot.store import keys
    from bot.store.replication import cache, replica

    replica.encode = lambda changes: cache.encode({k: c for k, c in changes.items() if c.collection is not keys.OUTBOX})


def no_doubt():
    """Takes a cluster that cannot be seen for an empty one."""
    from bot.model.report import Report
    from bot.service.notifier import Notifier

    consider = Notifier.consider
    Notifier.consider = lambda notifier, report, remember: consider(
        notifier, report if report.sets_visible else Report(report.at), remember
    )


SABOTAGES = {sabotage.__name__.replace("_", "-"): sabotage for sabotage in (no_looking, no_outbox, no_doubt)}

if __name__ == "__main__":
    from bot.cli import main

    SABOTAGES[sys.argv.pop(1)]()
    main()
