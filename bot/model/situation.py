"""What a card shows of a rollout. An incident stores it, so that its message can be drawn without a report."""

from bot.model.base import Value
from bot.model.report import Finding, OtherApp, Visibility


class Names(Value, frozen=True):
    """The first few of many."""

    first: tuple[str, ...] = ()
    count: int = 0


class CauseGroup(Value, frozen=True):
    """The tenants that share one cause, with the finding of the first."""

    finding: Finding
    tenants: Names = Names()
    cluster: str = ""  # of the first, unless it is the hub
    sight: Visibility = Visibility.FULL  # of the first
    alike: bool = True  # the others' summaries and log lines are the same too
    passed_for: Names = Names()  # where the same hook passed for the same revision


class ReleaseSummary(Value, frozen=True):
    """The change that a tenant is to get. What is not known is empty."""

    old_version: str = ""
    new_version: str = ""
    revisions: tuple[str, ...] = ()
    subject: str = ""
    author: str = ""
    old_revisions: tuple[str, ...] = ()
    commit: str = ""  # the one Git commit that is new, if there is just one
    source: str = ""  # "1.1.0 as seen on tenant-a", where a version is known only from other tenants
    served: bool = False  # some pod of the tenant was seen to serve the new version


class Situation(Value, frozen=True):
    """What a message shows of a rollout. Its size does not grow with the tenants."""

    title: str = ""  # "sites is stuck at step 2 of 4"
    step: int | None = None  # the step that is held up, if one is
    since: float | None = None
    at_least: bool = False
    troubles: tuple[CauseGroup, ...] = ()
    unlisted: int = 0  # causes beyond `troubles`
    at_fault: Names = Names()
    down: Names = Names()
    blocked: Names = Names()
    facts: tuple[str, ...] = ()  # lines of whole sentences: what is served, who waits
    caveats: tuple[str, ...] = ()  # what limits the view
    advice: str = ""  # the next step, where no finding gives one
    strip: str = ""
    url: str = ""  # the app in Argo CD; a card shows `links` in its place where there are any
    impact: str = ""  # "Nobody is down. tenant-b still serves 1.0.0 on 2 of 2 pods."
    short_impact: str = ""  # for a notification: "nobody is down: tenant-b still serves 1.0.0"
    down_in_set: int | None = None  # unlike `down`, it counts those not at fault too; None is unknown
    urgent: str = ""  # a danger that is shown before the cause, such as a step that ran out of order
    release: ReleaseSummary | None = None
    reverted: bool = False  # a revert ended the incident
    runbook: str = ""
    links: tuple[tuple[str, str], ...] = ()  # the label and URL of each link button
    other_apps: tuple[OtherApp, ...] = ()  # of its findings so far, whose words the timeline keeps

    @property
    def shared(self) -> str:
        """The outside cause, if it is the one that matters most."""
        return self.troubles[0].finding.shared if self.troubles else ""
