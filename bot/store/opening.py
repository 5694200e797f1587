"""Opens the store that the settings name, and refuses data that a newer release wrote."""

import contextlib

import structlog

from bot.errors import UserError
from bot.store.backends.sqlite import SqliteStore, StoreInUse
from bot.store.base import Conflict, Eviction, Put, Store, StoreOptions, StoreRefused, StoreUnavailable

FORMAT_KEY = "format"
FORMAT = b"1"

log = structlog.get_logger()


class NewerFormat(UserError):
    pass


def open_store(options: StoreOptions) -> Store:
    """A Redis that does not answer is no error: a pod that restarts during an outage still has work to do."""
    store = _connect(options)
    try:
        _refuse_lasting_faults(store)
    except StoreUnavailable as error:
        log.error("store_unreachable", error=str(error), remedy="Check STEPWATCH_REDIS_URL and the server.")
    except UserError:
        store.close()
        raise
    return store


def open_for_reading(options: StoreOptions) -> Store:
    """Raises UserError unless the bot has written there. Reading is safe beside a running bot."""
    with contextlib.ExitStack() as on_failure:
        store = _connect(options, read_only=True)
        on_failure.callback(store.close)
        if store.get(FORMAT_KEY) == [None]:
            raise UserError(
                f"The store ({store.name}) holds nothing under the prefix {options.prefix}. "
                "Set STEPWATCH_STORE_PREFIX as the bot has it."
            )
        claim_format(store)
        on_failure.pop_all()
    return store


def memory_store() -> Store:
    return SqliteStore(None, "stepwatch")


def check_store(options: StoreOptions) -> str:
    """Says in a line which store works, or raises UserError. It is safe beside a running bot."""
    try:
        store = _connect(options)
    except StoreInUse:
        return f"SQLite file {options.path}, in use by a running stepwatch"
    with contextlib.closing(store):
        try:
            _refuse_lasting_faults(store)
            store.write({"check": Put(b"", 1)})
        except StoreUnavailable as error:
            raise UserError(f"Cannot use {error}. Check the store's settings and its server or disk.") from None
    return f"{store.name}, format {FORMAT.decode()}"


def read_eviction(options: StoreOptions) -> Eviction:
    """Only for a store in Redis. Raises StoreUnavailable."""
    from bot.store.backends.redis import RedisStore

    with contextlib.closing(RedisStore(options)) as store:
        return store.eviction()


def claim_format(store: Store) -> None:
    """Marks an empty store as ours. Every later write expects the mark."""
    (found,) = store.get(FORMAT_KEY)
    if found is None:
        with contextlib.suppress(Conflict):
            store.write({FORMAT_KEY: Put(FORMAT)}, {FORMAT_KEY: None})
        (found,) = store.get(FORMAT_KEY)
    if found not in (None, FORMAT):
        which = f"format {found.decode()}" if found and found.isdigit() else "an unknown format"
        raise NewerFormat(
            f"The store ({store.name}) holds data of {which}, and this release reads format {FORMAT.decode()}. "
            "Nothing was changed. Upgrade stepwatch, or set another STEPWATCH_STORE_PREFIX."
        )


def _connect(options: StoreOptions, *, read_only: bool = False) -> Store:
    if not options.redis_url:
        return SqliteStore(options.path, options.prefix, read_only=read_only)
    from bot.store.backends.redis import RedisStore  # 10 MB that an install on SQLite does without

    return RedisStore(options)


def _refuse_lasting_faults(store: Store) -> None:
    try:
        claim_format(store)
        store.keys(FORMAT_KEY)
    except StoreRefused as error:
        raise UserError(str(error)) from None
