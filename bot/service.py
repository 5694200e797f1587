"""`stepwatch run`: wires the parts together, runs until it is told to stop, and takes them down in reverse."""

import gc
import signal
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import structlog
from pydantic import SecretStr

from bot.cluster.fleet import Fleet
from bot.errors import UserError
from bot.runtime import allocator, heartbeat, logging
from bot.runtime.desk import Desk
from bot.runtime.desk_printer import Printer
from bot.runtime.loop import Loop
from bot.runtime.probes import ProbeServer
from bot.runtime.reception import Reception
from bot.runtime.schedule import Timetable
from bot.runtime.vitals import Vitals
from bot.settings.model import Settings
from bot.settings.schedules import Interval
from bot.slack.client import Client
from bot.slack.delivery import Sender, SlackSender
from bot.slack.listener import Sources
from bot.store.archive import Archive
from bot.store.opening import memory_store, open_store

log = structlog.get_logger()


def run(settings: Settings, *, dry_run: bool = False) -> int:
    """Returns the exit status. A dry run prints what it would post, and leaves Slack and the store alone."""
    allocator.tune()
    secrets = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr) and value]
    logging.configure(settings.log_level, settings.log_format, secrets, settings.redactor())
    for problem in settings.problems:
        log.warning("setting_ignored", problem=problem)
    # Until the loop runs, SIGTERM ends the start-up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        try:
            vitals = _start(settings, stack, dry_run=dry_run)
        except KeyboardInterrupt:
            return 0
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: vitals.loop.stop())
        log.info("started", dry_run=dry_run)
        # What was imported lives for good, so the collector need not walk it again.
        gc.freeze()
        vitals.loop.run()
        failure = vitals.desk.failure
    if isinstance(failure, UserError):
        raise failure
    if failure:
        log.error("cannot_go_on", exc_info=failure)
        return 1
    log.info("stopped")
    return 0


def _start(settings: Settings, stack: ExitStack, *, dry_run: bool) -> Vitals:
    slack = None if dry_run else settings.slack_options()
    options = settings.incident_options()
    archive = Archive(memory_store() if dry_run else open_store(settings.store_options()), settings.retention)
    archive.start()
    stack.callback(archive.close)

    fleet = Fleet(settings.fleet_options(), settings.redactor(), on_log=archive.save_log)
    stack.callback(fleet.close)
    fleet.start()
    for saved in archive.logs():
        if not saved.passed:  # Those are saved without their excerpt.
            fleet.world.put_log(saved)

    client = Client(slack) if slack else None
    sender: Sender = SlackSender(client, options, install=settings.store_prefix) if client else Printer(options)
    desk = Desk(archive, options, sender, fleet.capture)
    loop = Loop(fleet, settings.policy(), desk)
    desk.start()
    stack.callback(desk.stop)

    connected: Callable[[], bool] = lambda: True  # noqa: E731
    if slack and client:
        sources = Sources(lambda: loop.report, archive, fleet.read_log, fleet.read_events)
        reception = Reception(settings.chat_options(), sources, client, slack.app_token)
        stack.callback(reception.stop)
        reception.start()
        connected = reception.connected

    vitals = Vitals(loop=loop, fleet=fleet, desk=desk, archive=archive, slack_connected=connected)
    _start_upkeep(settings, stack, vitals)
    return vitals


def _start_upkeep(settings: Settings, stack: ExitStack, vitals: Vitals) -> None:
    if settings.http_port is not None:
        server = ProbeServer(settings.http_host, settings.http_port, vitals)
        server.start()
        stack.callback(server.stop)
    timetable = Timetable()
    timetable.add(vitals.desk.check_versions, settings.version_check())
    timetable.add(vitals.desk.digest, settings.digest())
    if url := settings.heartbeat_url.get_secret_value():
        timetable.add(partial(heartbeat.beat, url, vitals), Interval(settings.heartbeat_interval))
    timetable.start()
    stack.callback(timetable.stop)
