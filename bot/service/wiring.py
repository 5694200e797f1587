"""`stepwatch run`: wires the parts together and runs until it is told to stop."""

import gc
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
from bot.service.scheduler import Scheduler, next_time
from bot.service.shutdown import Shutdown
from bot.settings.model import Settings
from bot.settings.schedules import Interval
from bot.slack.client import Client
from bot.slack.commands.follower_access import FollowerAccess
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
    shutdown, failure = Shutdown(), None
    try:
        _handle_signals(_interrupt)
        components = _start(settings, shutdown, dry_run=dry_run)
        log.info("started", dry_run=dry_run)
        # What was imported lives for good, so the collector need not walk it again.
        gc.freeze()
        failure = _run_loop(components.loop, shutdown) or components.notifier.failure
    except KeyboardInterrupt:
        pass
    finally:
        _handle_signals(signal.SIG_IGN)
        shutdown.run()
    if isinstance(failure, UserError):
        raise failure
    if failure:
        log.error("cannot_go_on", exc_info=failure)
        return 1
    log.info("stopped")
    return 0


def _handle_signals(handler: Callable[..., None] | signal.Handlers) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handler)


def _interrupt(*_: object) -> None:
    _handle_signals(signal.SIG_IGN)  # A second signal must not interrupt the shutdown.
    raise KeyboardInterrupt


def _run_loop(loop: Loop, shutdown: Shutdown) -> BaseException | None:
    """Returns what it raised. It has a thread of its own, so that a signal is acted on even if the loop hangs."""
    pool = ThreadPoolExecutor(1, "loop")
    shutdown.workers += [loop.stop, pool.shutdown]
    return pool.submit(loop.run).exception()


def _start(settings: Settings, shutdown: Shutdown, *, dry_run: bool) -> Components:
    slack = None if dry_run else settings.slack_options()
    options = settings.incident_options()
    repository = Repository(memory_store() if dry_run else open_store(settings.store_options()), settings.retention)
    repository.start()
    shutdown.resources.append(repository.close)

    fleet = Fleet(
        settings.fleet_options(), settings.redactor(), on_log=repository.save_log, find_saved=repository.find_log_text
    )
    shutdown.resources.append(fleet.close)
    fleet.start_when_reachable()
    for saved in repository.logs():
        if not saved.passed:  # Those are saved without their excerpt.
            fleet.world.put_log(saved)

    client = Client(slack) if slack else None
    options = replace(options, channel_ids=client.channels.ids if client else {})
    sender: Sender = DryRunSender(options)
    if client:
        followers = FollowerAccess(settings.chat_options(), client)
        sender = SlackSender(client, options, install=settings.store_prefix, follower=followers.permissions)
    notifier = Notifier(repository, options, sender, fleet.capture, next_digest=partial(next_time, settings.digest()))
    loop = Loop(fleet, settings.policy(), notifier)
    notifier.start()
    shutdown.workers.append(notifier.stop)

    connected: Callable[[], bool] = lambda: True  # noqa: E731
    if slack and client:
        sources = Sources(lambda: loop.report, repository, fleet.read_log, fleet.read_events)
        starter = ListenerStarter(settings.chat_options(), sources, client, slack.app_token)
        shutdown.workers.append(starter.stop)
        starter.start()
        options.check_default_channel()
        connected = starter.connected

    components = Components(loop=loop, fleet=fleet, notifier=notifier, repository=repository, slack_connected=connected)
    _start_health_and_schedules(settings, shutdown, components)
    return components


def _start_health_and_schedules(settings: Settings, shutdown: Shutdown, components: Components) -> None:
    if settings.http_port is not None:
        server = ProbeServer(settings.http_host, settings.http_port, components)
        server.start()
        shutdown.resources.append(server.stop)
    scheduler = Scheduler()
    scheduler.add(components.notifier.check_versions, settings.version_check())
    if url := settings.heartbeat_url.get_secret_value():
        scheduler.add(partial(heartbeat.beat, url, components), Interval(settings.heartbeat_interval))
    scheduler.start()
    shutdown.workers.append(scheduler.stop)
