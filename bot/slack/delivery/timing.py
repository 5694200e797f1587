"""How long delivery waits, and how fast it calls Slack."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DeliveryTiming:
    """In seconds, unless a field says otherwise."""

    idle: float = 1.0  # between two steps when nothing wakes the thread
    longest_backoff: float = 8.0
    drain: float = 3.0  # for sending what is left at a stop
    give_up_after: float = 60.0  # an engine that fails for this long ends the process
    # Without the store several replicas may send. Each lets the better placed go first, and then finds its message.
    cut_off_delay: float = 2.0
    deputy_delay: float = 6.0
    # Calls a second, and the burst. Slack allows about a post a second in each channel, and 50 a minute of the others.
    post_rate: tuple[float, int] = (1.0, 3)
    other_rate: tuple[float, int] = (0.8, 25)
    # Of those bursts, messages about releases leave this many calls to alerts.
    spare_posts: int = 2
    spare_calls: int = 15
    # How late a call may still show up: one whose connection broke, and one that Slack was still working on.
    arrival: float = 1.5
    arrival_after_timeout: float = 15.0
    unknown_error: float = 60.0  # for how long an error code that is not known counts as passing
    lookup_wait: float = 1.0  # for a channel's id, after which a post goes by the channel's name
    rule_wait: float = 10.0  # for the channel of a rule that may apply, after which a post goes to the default one
    read_patience: float = 30.0  # when a channel cannot be read for this long, a duplicate is better than silence
    read_every: float = 15.0  # for each channel, because a duplicate must be gone within a minute
    read_gap: float = 3.0  # between two channels, which share one rate limit
    rechecks: tuple[float, ...] = (2.0, 15.0, 45.0)  # after a call without an answer, its thread is read again


DEFAULT_TIMING = DeliveryTiming()
