"""The commands and their options. Each imports what it alone needs when it runs, to keep the others quick."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bot.cli import output, schema, sources
from bot.cli.sources import Origin
from bot.errors import UserError
from bot.model.durations import parse_duration
from bot.model.report import Report
from bot.settings import load_settings
from bot.text.redaction import Redactor
from bot.views import names, terminal
from bot.views import status as status_view
from bot.views.document import say
from bot.views.phrases import counted

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})


def _not_empty(text: str) -> str:
    """Refuses an empty argument, so that a script's unset variable never means the working folder."""
    if not text.strip():
        raise typer.BadParameter("it is empty. Is the variable that should fill it set?")
    return text


def _folder(text: str) -> Path:
    return Path(_not_empty(text))


def _snapshot_path(text: str) -> Path:
    return _folder("/dev/stdin" if text == "-" else text)


Name = Annotated[str, typer.Argument(metavar="[NAME]", help="A set or a tenant. Without one, all.", show_default=False)]
TenantName = Annotated[str, typer.Argument(metavar="TENANT", help="A tenant, its app or its namespace.")]
Snapshot = Annotated[
    Path | None,
    typer.Option(
        "--snapshot", metavar="DIR", parser=_snapshot_path, help="Read a snapshot or kubectl's output; - is a pipe."
    ),
]
After = Annotated[
    str | None,
    typer.Option("--after", metavar="DURATION", help="Judge the snapshot as if this much more time had passed."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Kubeconfig = Annotated[str, typer.Option("--kubeconfig", metavar="FILE", help="As for kubectl.", show_default=False)]
Context = Annotated[str, typer.Option("--context", metavar="NAME", help="Where Argo CD runs.", show_default=False)]

# A terminal scrolls, so its lists are cut much later than a phone's.
_LIMIT = 200
_CHUNK = 1 << 20


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        output.write(f"stepwatch {version('stepwatch')}")
        raise typer.Exit


@app.callback()
def stepwatch(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Says which Argo CD RollingSync step is stuck and why, who waits behind it, and what each tenant serves."""


@app.command()
def status(
    name: Name = "",
    snapshot: Snapshot = None,
    after: After = None,
    as_json: Json = False,
    kubeconfig: Kubeconfig = "",
    context: Context = "",
) -> None:
    """Show where each rollout stands."""
    with sources.diagnosed(Origin(snapshot, kubeconfig, context), name, _after(after, snapshot)) as (report, _):
        target = _target(report, name)
        if as_json:
            output.show_json(schema.status(report, names.rollouts_of(report, target)))
        else:
            output.show(status_view.status(report, target, limit=_LIMIT))


@app.command()
def why(
    name: Name = "", snapshot: Snapshot = None, after: After = None, kubeconfig: Kubeconfig = "", context: Context = ""
) -> None:
    """Explain why a set or a tenant is where it is."""
    with sources.diagnosed(Origin(snapshot, kubeconfig, context), name, _after(after, snapshot)) as (report, _):
        output.show(status_view.why(report, _target(report, name), limit=_LIMIT))


@app.command()
def versions(
    name: Name = "",
    snapshot: Snapshot = None,
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each tenant as CSV.")] = False,
    kubeconfig: Kubeconfig = "",
    context: Context = "",
) -> None:
    """Show which version each tenant's pods serve."""
    from bot.views import version_table
    from bot.views import versions as versions_view

    if as_json and as_csv:
        raise UserError("Choose one of --json and --csv.")
    with sources.diagnosed(Origin(snapshot, kubeconfig, context), name) as (report, _):
        target = _target(report, name)
        tenants = names.tenants_of(report, target)
        if as_json:
            output.show_json(schema.versions(report, tenants))
        elif as_csv:
            output.write(version_table.as_csv(report, tenants))
        elif isinstance(target, names.TenantApps) or not tenants:
            output.show(versions_view.versions(report, target, limit=_LIMIT))
        else:
            summary = versions_view.versions(report, target)
            output.show(replace(summary, parts=(version_table.as_table(tenants), say(" "), *summary.parts)))


@app.command()
def logs(
    tenant: TenantName,
    hook: Annotated[
        str, typer.Argument(metavar="[HOOK]", help="A hook's name or phase, or a container.", show_default=False)
    ] = "",
    attempt: Annotated[int | None, typer.Option(metavar="N", help="From 1; -2 is the one before the last.")] = None,
    short: Annotated[bool, typer.Option("--excerpt", help="Print only what a message would quote.")] = False,
    snapshot: Snapshot = None,
    kubeconfig: Kubeconfig = "",
    context: Context = "",
) -> None:
    """Print the redacted log of a tenant's hook or failing pod."""
    from bot.views import logs as logs_view

    with sources.diagnosed(Origin(snapshot, kubeconfig, context), tenant) as (report, source):
        found = names.find_app(report, tenant)
        known = [log for objects in source.world.namespaces.values() for log in objects.logs.values()]
        choice = logs_view.choose(found, logs_view.saved_for(report, found, known, unassigned=True), hook, attempt)
        text = source.read_log(choice.ref)
    output.note(f"{logs_view.title(found, choice)} (pod {choice.ref.pod}, container {choice.ref.container})")
    output.write(terminal.harmless(logs_view.quote(found, choice, text) if short else text))


@app.command()
def events(tenant: TenantName, snapshot: Snapshot = None, kubeconfig: Kubeconfig = "", context: Context = "") -> None:
    """Show the Kubernetes events of a tenant, warnings first."""
    from bot.views import events as events_view

    with sources.diagnosed(Origin(snapshot, kubeconfig, context), tenant) as (report, source):
        found = names.find_app(report, tenant)
        read = events_view.gather(report, found, (), source.read_events)
        output.show(events_view.events(found, read, report.at, limit=_LIMIT))


@app.command()
def incidents(
    name: Name = "",
    only_open: Annotated[bool, typer.Option("--open", help="Leave out the closed ones.")] = False,
    only_closed: Annotated[bool, typer.Option("--closed", help="Leave out the open ones.")] = False,
    as_json: Json = False,
) -> None:
    """List the incidents in the bot's store."""
    from bot.cli import records

    records.show_incidents(name, only_open=only_open, only_closed=only_closed, as_json=as_json)


@app.command()
def timeline(
    name: Annotated[
        str, typer.Argument(metavar="[NAME]", help="An incident's id, a set or a tenant.", show_default=False)
    ] = "",
    as_json: Json = False,
) -> None:
    """Print the timeline of an incident, by default the latest."""
    from bot.cli import records

    records.show_timeline(name, as_json=as_json)


@app.command()
def history(name: Name = "", as_json: Json = False) -> None:
    """Show when each version began to serve, from the bot's store."""
    from bot.cli import records

    records.show_history(name, as_json=as_json)


@app.command()
def releases(name: Name = "", as_json: Json = False) -> None:
    """List the running and recent releases in the bot's store."""
    from bot.cli import release_records

    release_records.show_releases(name, as_json=as_json)


@app.command()
def excerpt(
    file: Annotated[str, typer.Argument(metavar="FILE", parser=_not_empty, help="A log, or - for standard input.")],
    passing: Annotated[
        str | None,
        typer.Option(metavar="FILE", parser=_not_empty, help="The log of a run of the same hook that passed."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the excerpt and its headline as JSON.")] = False,
) -> None:
    """Print the redacted excerpt that a message would show of a log."""
    from bot.text.excerpt import explain

    if file == passing == "-":
        raise UserError("Standard input can give only one of the two logs. Name a file for the other.")
    redactor = sources.diagnosis_settings().redactor
    found = explain(_read_log(file, redactor), _read_log(passing, redactor) if passing else "")
    if as_json:
        output.show_json({"schema": 1, "excerpt": found.excerpt, "headline": found.headline})
    else:
        output.write(terminal.harmless(found.excerpt))


def _read_log(file: str, redactor: Redactor) -> str:
    from bot.text.logs import read_log

    try:
        with open(0 if file == "-" else file, "rb", closefd=file != "-") as stream:
            return read_log(iter(partial(stream.read, _CHUNK), b""), redactor)
    except OSError as error:
        raise UserError(f"Cannot read {'standard input' if file == '-' else file}: {error.strerror}.") from None


@app.command()
def snapshot(
    folder: Annotated[Path, typer.Argument(metavar="DIR", parser=_folder, help="A new or empty folder.")],
    name: Name = "",
    kubeconfig: Kubeconfig = "",
    context: Context = "",
) -> None:
    """Save a redacted snapshot, for a post-mortem or a bug report."""
    from bot.cluster.snapshot.writing import check_target, write_snapshot

    check_target(folder)
    with sources.live(Origin(None, kubeconfig, context), name) as (fleet, policy):
        report = sources.report_of(fleet, policy)
        # A step is judged by all the tenants of its set, so the whole set is saved.
        tenants = [t for rollout in names.rollouts_of(report, _target(report, name)) for t in rollout.tenants]
        files = fleet.capture([tenant.key for tenant in tenants] if name else None, whole=True)
    write_snapshot(folder, files)
    output.write(terminal.one_line(f"Saved {counted(len(tenants), 'app')} in {folder}. Read it before you share it."))


@app.command()
def wait(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", callback=_not_empty, help="A set, an app, or deployment/NAME without Argo CD."),
    ],
    version: Annotated[str | None, typer.Option(metavar="V", help="The version that every pod must serve.")] = None,
    revision: Annotated[
        str | None, typer.Option(metavar="SHA", help="The commit, or dry commit, to be served.")
    ] = None,
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="How long to wait.")] = "15m",
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NS", help="The namespace of NAME.", show_default=False)
    ] = "",
    kubeconfig: Kubeconfig = "",
    context: Context = "",
) -> None:
    """Wait until the change is served and no old pod is left.

    Exits 0 when it is served, 1 on a definite failure, and 3 when the time is up or Argo CD has moved on.
    """
    from bot.cli import gate, waiting

    wanted = gate.Wanted.parse(version, revision)
    outcome = waiting.wait(Origin(None, kubeconfig, context), name, namespace, wanted, _duration("--timeout", timeout))
    raise typer.Exit(outcome.value)


@app.command()
def run(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what would be posted. Needs no Slack.")] = False,
    kubeconfig: Kubeconfig = "",
    context: Context = "",
) -> None:
    """Run the bot."""
    settings = load_settings(kubeconfig=kubeconfig, context=context)
    from bot import service

    status = service.run(settings, dry_run=dry_run)
    service.limit_exit(status)
    raise typer.Exit(status)


@app.command()
def doctor(kubeconfig: Kubeconfig = "", context: Context = "") -> None:
    """Check the settings, tokens, access and the store.

    Gives the remedy for each failure, and exits 1 if there is one.
    """
    from bot.doctor.run import describe, run_checks, summarize

    settings = load_settings(kubeconfig=kubeconfig, context=context)
    sources.silence_logs()
    checks = []
    for check in run_checks(settings):
        checks.append(check)
        output.show(describe(check))
    output.show(summarize(checks))
    raise typer.Exit(int(any(check.ok is False for check in checks)))


def _target(report: Report, name: str) -> names.Target | None:
    return names.find(report, name) if name else None


def _after(after: str | None, snapshot: Path | None) -> float:
    if after is not None and snapshot is None:
        raise UserError("--after needs --snapshot: a live cluster is judged as it is now.")
    return 0 if after is None else _duration("--after", after)


def _duration(option: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UserError(f"{option}: {error}.") from None
