"""Judges a channel by what its readers saw. It uses neither the bot's store nor its metadata."""

from collections import Counter
from dataclasses import dataclass, field

from tests.releases.seen import alerts, cards, is_card

_ENDED = ("✅", "⚪")
_EXCUSED_FOR = 60


@dataclass
class Trial:
    """What was done to one incident."""

    name: str
    mended_at: float = float("inf")
    faults: list[tuple[float, object]] = field(default_factory=list)  # when each began, and its kind
    unshown: list[str] = field(default_factory=list)  # the changes that Slack did not show in time
    follower: str = ""  # who follows its release, and no other

    @property
    def forgotten(self) -> bool:
        """Who follows what is kept only in the store and in the replicas' memory."""
        return any(kind.forgets for _, kind in self.faults)

    def fault_at(self, at: float):
        return next((kind for began, kind in reversed(self.faults) if began <= at), None)


@dataclass
class Verdict:
    lost: list[str] = field(default_factory=list)
    duplicate_parents: list[str] = field(default_factory=list)
    duplicate_replies: list[str] = field(default_factory=list)
    orphaned_replies: list[str] = field(default_factory=list)
    false_resolves: list[str] = field(default_factory=list)
    lost_cards: list[str] = field(default_factory=list)
    duplicate_cards: list[str] = field(default_factory=list)
    lost_direct: list[str] = field(default_factory=list)
    duplicate_direct: list[str] = field(default_factory=list)
    removed_after: list[float] = field(default_factory=list)  # seconds that each excused duplicate stood

    @property
    def failures(self) -> dict[str, list[str]]:
        return {
            "lost incidents": self.lost,
            "duplicate parents": self.duplicate_parents,
            "duplicate replies": self.duplicate_replies,
            "orphaned replies": self.orphaned_replies,
            "false resolves": self.false_resolves,
            "lost cards": self.lost_cards,
            "duplicate cards": self.duplicate_cards,
            "lost direct messages": self.lost_direct,
            "duplicate direct messages": self.duplicate_direct,
        }


def resolved(slack, channel: str) -> bool:
    """The message says so, and so does its thread."""
    return any(
        parent.notification.startswith("✅") and any("✅" in reply.plain for reply in slack.replies(parent))
        for parent in alerts(slack, channel)
    )


def repeated(slack, channel: str) -> bool:
    parents = alerts(slack, channel)
    return (
        len(parents) > 1 or len(cards(slack, channel)) > 1 or any(_repeats(slack.replies(parent)) for parent in parents)
    )


def audit(slack, trial: Trial, verdict: Verdict) -> None:
    name = trial.name
    everything = [message for message in slack.everything() if message.channel == slack.channel(name).id]
    everything = [message for message in everything if not message.only_for]
    parents = [message for message in everything if not message.thread_ts and not is_card(message)]
    standing = [parent for parent in parents if not parent.deleted]
    replies = [message for message in everything if message.thread_ts and not message.deleted]

    if trial.unshown or not resolved(slack, name):
        verdict.lost.append(f"{name}: Slack did not show {', '.join(trial.unshown) or 'it as resolved at the end'}")

    verdict.duplicate_parents += _unexcused_copies(slack, parents, trial, verdict)

    verdict.duplicate_replies += [f"{name}: {mark} twice" for mark in _repeats(replies)]
    kept = standing[0].ts if standing else None
    verdict.orphaned_replies += [f"{name}: {reply.plain[:60]}" for reply in replies if reply.thread_ts != kept]

    versions = (version for message in everything for version in (*message.earlier, message))
    early = (v for v in versions if v.plain.startswith(_ENDED) and (v.edited_at or v.posted_at) < trial.mended_at)
    if first := next(early, None):
        verdict.false_resolves.append(f"{name}: {first.notification[:100]}")


def release_shown(slack, trial: Trial, mark: str) -> tuple[bool, bool]:
    """Whether its card, and a direct message, say that the release is stuck ("🔴") or through ("✅")."""
    on_card = any(
        card.plain.startswith("✅") if mark == "✅" else "Stuck" in card.plain for card in cards(slack, trial.name)
    )
    direct = any(message.plain.startswith(mark) for message in slack.direct_messages(trial.follower))
    return on_card, direct or trial.forgotten


def audit_release(slack, trial: Trial, verdict: Verdict) -> None:
    name, everything = trial.name, slack.everything()
    own_cards = [message for message in everything if message.channel == slack.channel(name).id and is_card(message)]
    if not release_shown(slack, trial, "✅")[0]:
        verdict.lost_cards.append(f"{name}: no card shows its end")
    verdict.duplicate_cards += _unexcused_copies(slack, own_cards, trial, verdict)
    direct = [message for message in everything if message.channel == slack.direct_channel(trial.follower)]
    for mark in "🔴✅":
        if not release_shown(slack, trial, mark)[1]:
            verdict.lost_direct.append(f"{name}: no {mark}")
        copies = [message for message in direct if message.plain.startswith(mark)]
        verdict.duplicate_direct += _unexcused_copies(slack, copies, trial, verdict)
    if early := [
        message for message in direct if message.plain.startswith("✅") and message.posted_at < trial.mended_at
    ]:
        verdict.false_resolves.append(f"{name}: {early[0].notification[:100]}")


def _unexcused_copies(slack, messages: list, trial: Trial, verdict: Verdict) -> list[str]:
    """Of messages that should be one. How long each excused copy stood goes into the verdict."""
    deleted = {message.ts for message in messages if message.deleted}
    deletions = sorted(call.at for call in slack.calls("chat.delete") if call.arguments["ts"] in deleted)
    cases = []
    for number, copy in enumerate(messages[1:]):
        kind = trial.fault_at(copy.posted_at)
        stood = deletions[number] - copy.posted_at if number < len(deleted) else float("inf")
        if kind and kind.unfenced and stood <= _EXCUSED_FOR:
            verdict.removed_after.append(max(stood, 0))
        else:
            cases.append(f"{trial.name}: after {kind and kind.name}, stood {stood:.0f} s")
    return cases


def _repeats(replies) -> list[str]:
    """Each story has one ending and one catching up. Any other reply repeats only by being the same."""
    said = Counter(mark for reply in replies for mark in {m for m in "✅🏁" if m in reply.plain} or {reply.plain})
    return [mark for mark, times in said.items() if times > 1]
