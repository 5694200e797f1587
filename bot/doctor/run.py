"""`stepwatch doctor`: tries what the bot will need, and says how to mend what fails.

A failed check does not stop the others. It is safe beside a running bot, because it posts nothing and takes no lease.
"""

from collections.abc import Iterator, Sequence

from bot.doctor.check import Check
from bot.doctor.clusters import check_clusters
from bot.doctor.slack import check_slack
from bot.doctor.store import check_storage
from bot.settings.model import Settings
from bot.views.document import Document, Strong, remark, say
from bot.views.phrases import counted
from bot.views.terminal import one_line

_MARKS = {True: "ok    ", None: "warn  ", False: "FAIL  "}


def run_checks(settings: Settings) -> Iterator[Check]:
    for problem in settings.problems:
        yield Check.failed("settings", problem)
    if not settings.problems:
        yield Check("settings", True, "all are understood")
    yield _check_owner(settings)
    yield from check_slack(settings)
    yield from check_clusters(settings.fleet_options(), settings.redactor())
    yield from check_storage(settings.store_options())


def _check_owner(settings: Settings) -> Check:
    if settings.owner:
        return Check("owner", True, f"{settings.owner} is mentioned when an incident is urgent")
    some = settings.owners or any(route.owner for route in settings.routes)
    which = "An incident that no route or annotation gives an owner" if some else "No owner is set, so an incident"
    remedy = "Set STEPWATCH_OWNER to the Slack id of the on-call group or person, such as S0123ABCD."
    return Check("owner", None, f"{which} wakes nobody, even when a tenant is down.", remedy)


def describe(check: Check) -> Document:
    parts = [say(_MARKS[check.ok], Strong(one_line(check.subject)), f": {one_line(check.detail)}")]
    if check.remedy:
        parts.append(say(f"      → {one_line(check.remedy)}"))
    return Document(check.detail, tuple(parts))


def summarize(checks: Sequence[Check]) -> Document:
    failed, warned = sum(check.ok is False for check in checks), sum(check.ok is None for check in checks)
    warnings = f", with {counted(warned, 'warning')}" if warned else ""
    return remark(f"{counted(failed, 'check')} failed{warnings}." if failed else f"Ready to run{warnings}.")
