"""`stepwatch run`: wires the parts together, runs until it is told to stop, and takes them down in reverse."""

import gc
import signal
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import structlog
from pydantic import SecretStr

from bot.cluster.fleet import Fleet
from bot.errors import UserError
from bot.service import allocator, logging
from bot.service.health import heartbeat
from bot.service.health.components import Components
from bot.service.health.server import ProbeServer
from bot.service.loop import Loop
from bot.service.notifier import Notifier
from bot.service.scheduler import Scheduler
from bot.settings.model import Settings
from bot.settings.schedules import Interval
from bot.slack.client import Client
from bot.slack.delivery import Sender, SlackSender
from bot.slack.delivery.dry_run import DryRunSender
from bot.slack.listener import Sources
from bot.slack.startup import ListenerStarter
from bot.store.opening import memory_store, open_store
from bot.store.repository import Repository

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
            components = _start(settings, stack, dry_run=dry_run)
        except KeyboardInterrupt:
            return 0
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: components.loop.stop())
        log.info("started", dry_run=dry_run)
        # What was imported lives for good, so the collector need not walk it again.
        gc.freeze()
        components.loop.run()
        failure = components.notifier.failure
    if isinstance(failure, UserError):
        raise failure
    if failure:
        log.error("cannot_go_on", exc_info=failure)
        return 1
    log.info("stopped")
    return 0


def _start(settings: Settings, stack: ExitStack, *, dry_run: bool) -> Components:
    slack = None if dry_run else settings.slack_options()
    options = settings.incident_options()
    repository = Repository(memory_store() if dry_run else open_store(settings.store_options()), settings.retention)
    repository.start()
    stack.callback(repository.close)

    fleet = Fleet(settings.fleet_options(), settings.redactor(), on_log=repository.save_log)
    stack.callback(fleet.close)
    fleet.start()
    for saved in repository.logs():
        if not saved.passed:  # Those are saved without their excerpt.
            fleet.world.put_log(saved)

    client = Client(slack) if slack else None
    options = replace(options, channel_ids=client.known_ids if client else {})
    sender: Sender = SlackSender(client, options, install=settings.store_prefix) if client else DryRunSender(options)
    notifier = Notifier(repository, options, sender, fleet.capture)
    loop = Loop(fleet, settings.policy(), notifier)
    notifier.start()
    stack.callback(notifier.stop)

    connected: Callable[[], bool] = lambda: True  # noqa: E731
    if slack and client:
        sources = Sources(lambda: loop.report, repository, fleet.read_log, fleet.read_events)
        starter = ListenerStarter(settings.chat_options(), sources, client, slack.app_token)
        stack.callback(starter.stop)
        starter.start()
        options.check_default_channel()
        connected = starter.connected

    components = Components(loop=loop, fleet=fleet, notifier=notifier, repository=repository, slack_connected=connected)
    _start_health_and_schedules(settings, stack, components)
    return components


def _start_health_and_schedules(settings: Settings, stack: ExitStack, components: Components) -> None:
    if settings.http_port is not None:
        server = ProbeServer(settings.http_host, settings.http_port, components)
        server.start()
        stack.callback(server.stop)
    scheduler = Scheduler()
    scheduler.add(components.notifier.check_versions, settings.version_check())
    scheduler.add(components.notifier.digest, settings.digest())
    if url := settings.heartbeat_url.get_secret_value():
        scheduler.add(partial(heartbeat.beat, url, components), Interval(settings.heartbeat_interval))
    scheduler.start()
    stack.callback(scheduler.stop)
