"""Errors whose message is meant for a person, not for a stack trace."""


class UserError(Exception):
    """Something the user must fix. The message is one line: cause, remedy, and no secret."""


class LogUnavailable(Exception):
    """A log cannot be read. The message says why."""
