"""The checks of the store: that it can be written, and that Redis will not evict what it holds."""

from collections.abc import Iterator

from bot.doctor.check import Check
from bot.errors import UserError
from bot.store.base import StoreOptions, StoreUnavailable
from bot.store.opening import check_store, read_eviction

_EVICTION = "Redis eviction"
_SAFE_POLICY = "noeviction"


def check_storage(options: StoreOptions) -> Iterator[Check]:
    try:
        yield Check("store", True, check_store(options))
    except UserError as error:
        yield Check.failed("store", error)
        if options.redis_url:
            detail = "The policy could not be checked, since the store cannot be used."
            yield Check(_EVICTION, None, detail, "Run doctor again once the store works.")
    else:
        if options.redis_url:
            yield _check_eviction(options)


def _check_eviction(options: StoreOptions) -> Check:
    try:
        policy, limit = read_eviction(options)
    except StoreUnavailable:
        policy, limit = "", 0
    if not policy:
        detail = "The policy could not be checked, since Redis does not show it to this user in INFO."
        return Check(_EVICTION, None, detail, f"Ask whoever runs it whether maxmemory-policy is {_SAFE_POLICY}.")
    unchecked = "Only the primary was checked, not its replicas."
    if policy == _SAFE_POLICY:
        return Check(_EVICTION, True, f"{policy}. {unchecked}")
    # The volatile policies evict only keys that expire, and the others evict any.
    at_risk = "the lease, acks, mutes and logs" if policy.startswith("volatile") else "open incidents and the lease"
    when = "when it is full" if limit else "once it is given a maxmemory"
    detail = f"The policy is {policy}, so Redis may drop {at_risk} {when}. {unchecked}"
    return Check(
        _EVICTION, None, detail, f"Set maxmemory-policy to {_SAFE_POLICY}, or give stepwatch a Redis of its own."
    )
