"""Reads incidents, releases and version history for the CLI. It takes no lock or lease, so the bot may be running."""

import contextlib
from collections.abc import Iterator
from typing import TypeVar

from bot.errors import UserError
from bot.model.release import Release
from bot.notify.dispatch.handover import with_late_notes
from bot.notify.records import History, Incident
from bot.store import blobs, keys
from bot.store.base import Store, StoreOptions, StoreRefused, StoreUnavailable
from bot.store.opening import open_for_reading

T = TypeVar("T")


def read_incidents(options: StoreOptions) -> list[Incident]:
    """All that are on record, oldest first."""
    with _opened(options) as store:
        # An incident is archived before it leaves the live records, so this order misses none.
        live = _all(store, keys.INCIDENTS)
        archived = (keys.decode(key, value, Incident) for key, value in blobs.read_all(store, blobs.CLOSED))
        found = {incident.id: incident for incident in (*filter(None, archived), *live) if incident.tell_at is None}
        requests = _all(store, keys.HAND_OVERS)
    return sorted((with_late_notes(one, requests) for one in found.values()), key=lambda one: one.opened)


def read_releases(options: StoreOptions) -> list[Release]:
    """All that are on record, oldest first."""
    with _opened(options) as store:
        live = _all(store, keys.RELEASES)
        archived = (keys.decode(key, value, Release) for key, value in blobs.read_all(store, blobs.RELEASES))
        found = {release.id: release for release in (*filter(None, archived), *live)}
    return sorted(found.values(), key=lambda release: release.began)


def read_histories(options: StoreOptions) -> list[History]:
    with _opened(options) as store:
        return sorted(_all(store, keys.HISTORIES), key=lambda history: history.app)


def _all(store: Store, collection: keys.Collection[T]) -> list[T]:
    stored = store.scan(collection.prefix).items()
    return [record for key, value in stored if (record := keys.decode(key, value, collection.type)) is not None]


@contextlib.contextmanager
def _opened(options: StoreOptions) -> Iterator[Store]:
    try:
        with contextlib.closing(open_for_reading(options)) as store:
            yield store
    except StoreRefused as error:
        raise UserError(str(error)) from None
    except StoreUnavailable as error:
        raise UserError(f"Cannot read {str(error).rstrip('.')}. Use the store settings of the running bot.") from None
