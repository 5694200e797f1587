"""Errors that keep Argo CD from knowing what to sync or where: its sources, its hydrator and the destination."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from bot.diagnosis.argocd import operations
from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import FIX, UNRECOGNISED, Result, finding, next_step
from bot.diagnosis.rules import outages
from bot.diagnosis.rules.outages import Outage
from bot.model.argocd import App
from bot.model.base import active
from bot.model.causes import Cause
from bot.model.durations import format_duration
from bot.model.report import Finding

CHECK_CONTROLLER = (
    "Check that the application controller, or its shard for this cluster, runs. "
    "If it is set to compare less often, raise STEPWATCH_RECONCILE_WITHIN."
)

_WRAPPERS = re.compile(
    r"^ComparisonError: |Failed to load target state: |failed to generate manifest for source 1 of 1: |"
    r"rpc error: code = (?!Unavailable|DeadlineExceeded)\w+ desc = |Manifest generation error \(cached\): "
)
_CLUSTER = re.compile(
    r"live state|cluster (cache|info|version)|failed to sync cluster|synchronizing cache|server version|openapi|"
    r"server resources",
    re.I,
)
_NO_RIGHT = re.compile(r"is forbidden: User \S+ cannot|server does not allow access", re.I)
_REPO_SERVER = re.compile(
    r"code = (Unavailable|DeadlineExceeded)|:8081\b|signal: killed|no space left|timeout after \d"
)
# A template's own error may quote any words, such as a value named rateLimit, so these are looked for first.
_SYNTAX = re.compile(
    r"parse error|yaml: |unmarshal|execution error at|error calling \w+:|nil pointer evaluating|"
    r"specifications of the schema",
    re.I,
)
_ABSENT = re.compile(
    r"(version|tag|manifest|chart) \S{0,80} ?(not found|unknown)|not found in (index|\S+ repository)|"
    r"no chart (version|name) found|unable to resolve '|path does not exist|[:@][\w.+:-]{1,128}: not found|"
    r"constraint \S* ?not found|couldn't find remote ref",
    re.I,
)
_FETCH = re.compile(
    r"failed to (list refs|get git client|fetch|get index|get tags|pull|download)|repository not accessible|"
    r"error (fetching|pulling|loading repo)|cannot get digest|"
    r"helm (pull|registry|repo|dependency)|git (fetch|ls-remote)",
    re.I,
)
_RENDER = re.compile(
    r"helm template|kustomize (build|edit)|jsonnet|Object 'Kind' is missing|error converting YAML|"
    r"no such file or directory|invalid semver|improper constraint",
    re.I,
)
_URL = re.compile(r"\b(?:https?|oci|ssh)://(?:[^/@\s]*@)?([\w.-]+)")


class AppError(NamedTuple):
    cause: Cause
    summary: str
    advice: str
    shared: str = ""

    def finding(self, app: App, said: str, since: float | None) -> Finding:
        definite = self.cause is Cause.MANIFEST_ERROR
        return finding(
            self.cause,
            operations.title(app),
            self.summary,
            self.advice,
            evidence=quoted(unwrapped(said)),
            since=since,
            definite=definite,
            shared=self.shared,
        )


def examine(context: RuleContext, app: App) -> Result:
    error = active(app.conditions, "InvalidSpecError") or active(app.conditions, "ComparisonError", "UnknownError")
    if app.hydration_error:
        said, began = app.hydration_error, app.hydration and app.hydration.started
        why = explain(app, said) or AppError(Cause.COMPARISON_FAILED, "The source hydrator failed.", UNRECOGNISED)
        why = why._replace(summary=f"{why.summary} Nothing is hydrated, so no rollout starts.")
    elif error:
        said, began = error.message, error.changed
        if error.type == "InvalidSpecError" and not (outages.classify(said) or _FETCH.search(said)):
            advice = "Correct the Application's source, destination or project."
            why = AppError(Cause.APP_INVALID, "Argo CD refuses its spec.", advice)
        else:
            unknown = AppError(Cause.COMPARISON_FAILED, "Argo CD cannot work out what to sync.", UNRECOGNISED)
            why = explain(app, said) or unknown
    else:
        return _hydrating(context, app)
    if why.cause is Cause.MANIFEST_ERROR:
        return why.finding(app, said, began or None)
    since = context.first_seen(why.cause, began or None)
    found = why.finding(app, said, since)
    if why.shared and operations.failed_now(app):
        sync = operations.argocd(app, "sync")
        advice = f"{why.advice} Its last sync failed, so if no other starts once that works, run"
        found = replace(found, next_step=next_step(advice, sync), command=sync)
    return context.wait(since, context.policy.grace) or found


def hides_changes(context: RuleContext, app: App) -> bool:
    """Whether Git may want something that Argo CD has not compared, so that Synced proves nothing."""
    started = app.hydration.started if app.hydration else None
    slow = is_hydrating(app) and context.has_lasted(started, context.policy.grace)
    return bool(app.skip_reconcile or app.hydration_error or slow)


def last_compared(app: App) -> float | None:
    """When the controller last looked at the app, unless an error or an annotation explains why it may not."""
    excused = app.skip_reconcile or any(condition.type.endswith("Error") for condition in app.conditions)
    return None if excused else app.reconciled


def is_hydrating(app: App) -> bool:
    return app.hydration is not None and app.hydration.phase == "Hydrating"


def explain(app: App, said: str) -> AppError | None:
    """Returns nothing for an error that is not recognised."""
    broken = AppError(Cause.MANIFEST_ERROR, "Its manifests do not render.", FIX)
    if down := outages.webhook_down(said):  # A server-side diff, and the cluster's cache, call webhooks too.
        webhook, advice = down
        summary = f"Argo CD cannot compare it with the cluster: {webhook} cannot be called."
        return AppError(Cause.COMPARISON_FAILED, summary, advice, webhook)
    if _CLUSTER.search(said) and (cluster := of_cluster(app, said)):
        return cluster
    if _SYNTAX.search(said) and not _FETCH.search(said):
        return broken
    outage = None if "app path does not exist" in said else outages.classify(said)
    if "commit hydrated manifests" in said and "code = Unavailable" in said:
        summary, shared = "Argo CD cannot reach its commit server.", "Argo CD's source hydrator"
        return AppError(Cause.HYDRATION_STALLED, summary, "Check that argocd-commit-server runs.", shared)
    if _REPO_SERVER.search(said) and outage in (None, Outage.DOWN):
        advice = "Check that argocd-repo-server runs, and has enough memory, disk and time."
        summary = "Argo CD cannot get its manifests from its repo server."
        return AppError(Cause.REPOSITORY_UNREACHABLE, summary, advice, "repository its repo server")
    if outage is None and _ABSENT.search(said):
        summary = "Its source names a revision, chart or path that does not exist."
        return AppError(Cause.MANIFEST_ERROR, summary, "Publish it, or correct the app's source.")
    if outage and not (_FETCH.search(said) or _URL.search(said) or "target state" in said or "hydrate" in said):
        return None  # Nothing says whose outage it is.
    if outage or _FETCH.search(said):
        return _of_repository(_host(app, said), outage)
    return broken if _RENDER.search(said) else None


def of_cluster(app: App, said: str) -> AppError | None:
    """Explains an error that the destination cluster gave, if it is about reaching or entering that cluster."""
    cluster = f"cluster {app.cluster or app.destination}"
    if _NO_RIGHT.search(said):
        summary, advice = f"Argo CD lacks a permission in {cluster}.", "Grant its account what the error names."
        return AppError(Cause.CLUSTER_UNREACHABLE, summary, advice, cluster)
    if not (outage := outages.classify(said)):
        return None
    summary, advice = {
        Outage.DOWN: (f"Argo CD cannot reach {cluster}.", "Check that cluster's API server, and the network to it."),
        Outage.THROTTLED: (f"The API server of {cluster} throttles Argo CD.", "Check that API server's load."),
        Outage.REFUSED: (
            f"Argo CD cannot log in to {cluster}: its credentials do not work.",
            "Renew the token or certificate in Argo CD's Secret for that cluster (`argocd cluster add --upsert`).",
        ),
        Outage.UNTRUSTED: (
            f"Argo CD does not trust the certificate of {cluster}.",
            "Renew that certificate, or update caData in Argo CD's Secret for that cluster.",
        ),
    }[outage]
    return AppError(Cause.CLUSTER_UNREACHABLE, summary, advice, cluster)


def unwrapped(said: str) -> str:
    return _WRAPPERS.sub("", said)


def _of_repository(host: str, outage: Outage | None) -> AppError:
    why, advice = {
        None: ("", UNRECOGNISED),
        Outage.DOWN: (", which is down or out of reach", f"Check {host}, and the network from argocd-repo-server."),
        Outage.THROTTLED: (
            ", which throttles it",
            "Wait until the rate limit resets. To avoid it, give Argo CD an account there, or use a mirror.",
        ),
        Outage.REFUSED: (", which refuses it access", "Check the address, and renew Argo CD's credentials for it."),
        Outage.UNTRUSTED: (
            ", whose certificate or host key it does not trust",
            "If that changed on purpose, add it with `argocd cert`. If it has expired, renew it.",
        ),
    }[outage]
    summary = f"Argo CD cannot fetch its manifests from {host}{why}."
    return AppError(Cause.REPOSITORY_UNREACHABLE, summary, advice, f"repository {host}")


def _host(app: App, said: str) -> str:
    """The host that failed may be that of a chart's dependency or a remote base, which no source names."""
    hosts = [re.split(r"[/:]", re.sub(r"^(\w+://)?([^/@]*@)?", "", source.repo_url))[0] for source in app.sources]
    if (index := re.search(r"for source (\d{1,3}) of", said)) and int(index[1]) <= len(hosts):
        hosts = hosts[int(index[1]) - 1 : int(index[1])]
    named = [*(host for host in hosts if host and host in said), *_URL.findall(said)[-1:]]
    return next(filter(None, (*named, *hosts)), "its repository")


def _hydrating(context: RuleContext, app: App) -> Result:
    if not (app.hydration and is_hydrating(app)):
        return None
    since = context.first_seen("hydrating", app.hydration.started)
    return context.wait(since, context.stall_after) or finding(
        Cause.HYDRATION_STALLED,
        operations.title(app),
        f"The source hydrator has been at Hydrating for more than {format_duration(context.stall_after)}, "
        "so new commits do not reach it. Synced refers to the last hydrated commit.",
        "Check that argocd-commit-server runs and can push, and read the application controller's log.",
        since=since,
        shared="Argo CD's source hydrator",
    )
