"""Turns what a program wrote for a terminal into the plain text that a person would have seen."""

import re

# No repeated class holds an escape character, so a failed attempt never reads past the next one: time stays linear.
_ESCAPE = re.compile(
    r"\x1b\[[0-?]*+[ -/]*+[@-~]?|\x9b[0-?]*+[ -/]*+[@-~]?"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*+[0-~]?"
)
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
    "\ud800-\udfff\U000e0000-\U000e007f]+"
)
_ERASED = re.compile(r"[^\n\x08]\x08")


def plain(text: str) -> str:
    """The text without terminal codes and invisible characters; of the controls, only newline and tab remain."""
    if text.isprintable():
        return text
    if "\x1b" in text or "\x9b" in text:
        text = _ESCAPE.sub("", text)
    if "\x08" in text:
        text = _ERASED.sub("", text)
    text = _INVISIBLE.sub("", text).replace("\u2028", "\n").replace("\u2029", "\n").replace("\r\n", "\n")
    if "\r" in text:
        text = "\n".join(map(_last_written, text.split("\n")))
    return text


def _last_written(line: str) -> str:
    """A progress bar rewrites its line many times; the last version that says something is what stayed."""
    return next((part for part in reversed(line.split("\r")) if part.strip()), "")
