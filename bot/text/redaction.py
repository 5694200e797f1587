"""The one point that all text from a cluster passes before it is stored, logged or sent."""

from collections.abc import Iterator, Sequence
from typing import Any

from bot.text import _secrets, _terminal
from bot.text._patterns import MASK, Span
from bot.text.user_patterns import PatternError, compile_pattern

# RE2 finds one match in linear time, but a pattern like `a*b|a` reads the rest of the line for each of them.
_MATCHES_PER_LINE = 200
# A mask changes what its neighbours look like, so a text that held secrets is read again until nothing changes.
_PASSES = 4


class Redactor:
    """Removes terminal codes and secrets. One instance may serve any number of threads."""

    def __init__(self, patterns: Sequence[str] = (), *, complete: bool = True) -> None:
        """`patterns` add to the built-in rules. Each is RE2, and all that it matches is masked.

        It is not `complete` when a pattern that the user gave had to be left out.
        """
        self.complete = complete
        self._patterns = [_compile(pattern) for pattern in patterns]

    def clean(self, text: str) -> str:
        """The text as plain text with each secret replaced by `[redacted]`. Cleaning it again changes nothing."""
        text = _terminal.plain(text)
        original = data = text.encode()
        for _ in range(_PASSES):
            masked = _mask(data, [*_secrets.find(data), *self._own_spans(data)])
            if masked == data:
                break
            data = masked
        return text if data is original else data.decode(errors="replace")

    def _own_spans(self, data: bytes) -> Iterator[Span]:
        for pattern in self._patterns:
            yield from _matches(pattern, data)


def _compile(pattern: str) -> Any:
    try:
        compile_pattern(pattern)  # Alone first, so that the reason quotes only what the user wrote.
        compiled = compile_pattern(f"(?m){pattern}", for_bytes=True)
    except PatternError as reason:
        raise PatternError(
            f"redaction pattern {pattern!r} is not valid: {reason}. "
            "Use RE2 syntax, which has no look-around and no back-references."
        ) from None
    if compiled.search(b""):
        raise PatternError(f"redaction pattern {pattern!r} matches empty text. Make it need at least one character.")
    return compiled


def _matches(pattern: Any, data: bytes) -> Iterator[Span]:
    position, line_end, count = 0, -1, 0
    while position < len(data) and (match := pattern.search(data, position)):
        start, end = match.span()
        if start > line_end:
            newline = data.find(b"\n", start)
            line_end, count = len(data) if newline < 0 else newline, 0
        count += 1
        if count > _MATCHES_PER_LINE:
            end = max(end, line_end)
        yield start, end
        position = max(end, start + 1)


def _mask(data: bytes, spans: list[Span]) -> bytes:
    """Replaces the spans. Those that touch each other or an earlier mask become one mask."""
    if not spans:
        return data
    start = data.find(MASK)
    while start >= 0:
        spans.append((start, start + len(MASK)))
        start = data.find(MASK, start + len(MASK))
    parts: list[bytes] = []
    position = 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start > position or not parts:
            parts += data[position:start], MASK
        position = max(position, end)
    return b"".join([*parts, data[position:]])
