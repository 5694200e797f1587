"""Errors whose message is meant for a person, not for a stack trace."""


class UserError(Exception):
    """Something the user must fix. The message is one line: cause, remedy, and no secret."""


class LogUnavailable(Exception):  # noqa: N818 - it reads as the answer it stands for
    """A log cannot be read. The message says why."""
