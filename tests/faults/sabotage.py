"""`python sabotage.py NAME run` is stepwatch with one safeguard taken out, to show that the checks notice."""

import sys


def no_looking():
    """Sends again without looking for what was sent, and removes nothing."""
    from bot.slack.delivery.calls import Calls

    thread = Calls.thread
    Calls.history = lambda *_: []
    Calls.thread = lambda *arguments: (thread(*arguments) or [])[:1]


def no_outbox():
    """Keeps the incident and forgets the intent to tell of it."""
    from bot.store import mirror, replica, shelves

    replica.encode = lambda changes: mirror.encode({k: c for k, c in changes.items() if c.shelf is not shelves.OUTBOX})


def no_doubt():
    """Takes a cluster that cannot be seen for an empty one."""
    from bot.model.report import Report
    from bot.runtime.desk import Desk

    consider = Desk.consider
    Desk.consider = lambda desk, report, remember: consider(
        desk, report if report.sets_visible else Report(report.at), remember
    )


SABOTAGES = {sabotage.__name__.replace("_", "-"): sabotage for sabotage in (no_looking, no_outbox, no_doubt)}

if __name__ == "__main__":
    from bot.cli import main

    SABOTAGES[sys.argv.pop(1)]()
    main()
