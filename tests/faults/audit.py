"""Judges a channel by what its readers saw. It uses neither the bot's store nor its metadata."""

from collections import Counter
from dataclasses import dataclass, field

_ENDED = ("✅", "⚪")
_EXCUSED_FOR = 60


@dataclass
class Trial:
    """What was done to one incident."""

    name: str
    mended_at: float = float("inf")
    faults: list[tuple[float, object]] = field(default_factory=list)  # when each began, and its kind
    unshown: list[str] = field(default_factory=list)  # the changes that Slack did not show in time

    def fault_at(self, at: float):
        return next((kind for began, kind in reversed(self.faults) if began <= at), None)


@dataclass
class Verdict:
    lost: list[str] = field(default_factory=list)
    duplicate_parents: list[str] = field(default_factory=list)
    duplicate_replies: list[str] = field(default_factory=list)
    orphaned_replies: list[str] = field(default_factory=list)
    false_resolves: list[str] = field(default_factory=list)
    removed_after: list[float] = field(default_factory=list)  # seconds that each excused duplicate stood

    @property
    def failures(self) -> dict[str, list[str]]:
        return {
            "lost incidents": self.lost,
            "duplicate parents": self.duplicate_parents,
            "duplicate replies": self.duplicate_replies,
            "orphaned replies": self.orphaned_replies,
            "false resolves": self.false_resolves,
        }


def resolved(slack, channel: str) -> bool:
    """The message says so, and so does its thread."""
    return any(
        parent.notification.startswith("✅") and any("✅" in reply.plain for reply in slack.replies(parent))
        for parent in slack.messages(channel)
    )


def repeated(slack, channel: str) -> bool:
    parents = slack.messages(channel)
    return len(parents) > 1 or any(_repeats(slack.replies(parent)) for parent in parents)


def audit(slack, trial: Trial, verdict: Verdict) -> None:
    name = trial.name
    everything = [message for message in slack.everything() if message.channel == slack.channel(name).id]
    parents = [message for message in everything if not message.thread_ts]
    standing = [parent for parent in parents if not parent.deleted]
    replies = [message for message in everything if message.thread_ts and not message.deleted]

    if trial.unshown or not resolved(slack, name):
        verdict.lost.append(f"{name}: Slack did not show {', '.join(trial.unshown) or 'it as resolved at the end'}")

    deletions = sorted(
        call.at
        for call in slack.calls("chat.delete")
        if any(parent.deleted and parent.ts == call.arguments["ts"] for parent in parents)
    )
    for number, copy in enumerate(parents[1:]):
        kind = trial.fault_at(copy.posted_at)
        stood = deletions[number] - copy.posted_at if number < len(parents) - max(len(standing), 1) else float("inf")
        if kind and kind.unfenced and stood <= _EXCUSED_FOR:
            verdict.removed_after.append(max(stood, 0))
        else:
            verdict.duplicate_parents.append(f"{name}: after {kind and kind.name}, stood {stood:.0f} s")

    verdict.duplicate_replies += [f"{name}: {mark} twice" for mark in _repeats(replies)]
    kept = standing[0].ts if standing else None
    verdict.orphaned_replies += [f"{name}: {reply.plain[:60]}" for reply in replies if reply.thread_ts != kept]

    versions = (version for message in everything for version in (*message.earlier, message))
    early = (v for v in versions if v.plain.startswith(_ENDED) and (v.edited_at or v.posted_at) < trial.mended_at)
    if first := next(early, None):
        verdict.false_resolves.append(f"{name}: {first.notification[:100]}")


def _repeats(replies) -> list[str]:
    """Each story has one ending and one catching up. Any other reply repeats only by being the same."""
    said = Counter(mark for reply in replies for mark in {m for m in "✅🏁" if m in reply.plain} or {reply.plain})
    return [mark for mark, times in said.items() if times > 1]
