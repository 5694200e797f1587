"""The result of one of doctor's checks."""

from dataclasses import dataclass

from bot.errors import UserError


@dataclass(frozen=True)
class Check:
    """One line of doctor's output: what was tried, how it went, and what to do about a failure."""

    subject: str
    ok: bool | None  # None is a warning: stepwatch runs, and sees less.
    detail: str
    remedy: str = ""

    @classmethod
    def failed(cls, subject: str, message: UserError | str) -> "Check":
        """From a message that gives the cause in its first sentence, and then the remedy."""
        cause, stop, remedy = str(message).partition(". ")
        return cls(subject, False, cause + stop.rstrip(), remedy)
