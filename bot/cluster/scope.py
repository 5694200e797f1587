"""Which sets and apps are watched."""

import re
from dataclasses import dataclass

from bot.errors import UserError
from bot.model.argocd import App, AppSet

_LONGEST_SELECTOR = 10_000
_KEY = r"[A-Za-z0-9][\w./-]*"
_VALUE = r"[\w.-]*"
_TERM = re.compile(
    rf"(?:! ?(?P<absent>{_KEY})"
    rf"|(?P<key>{_KEY})(?: ?(?P<sign>==?|!=) ?(?P<value>{_VALUE})| (?P<word>in|notin) ?\((?P<values>[\w., -]+)\))?)"
    r" ?(?:, ?|$)",
    re.ASCII,
)


@dataclass(frozen=True)
class _Term:
    key: str
    values: frozenset[str] | None  # None asks only whether the key is there
    negated: bool


@dataclass(frozen=True)
class Selector:
    """A label selector as kubectl takes it. `metadata.name` and `metadata.namespace` work as keys too."""

    terms: tuple[_Term, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Selector":
        """`*` selects everything. Raises UserError."""
        text = " ".join(text.split())
        if len(text) > _LONGEST_SELECTOR:
            raise UserError(f"A selector is longer than {_LONGEST_SELECTOR:,} characters. Select by a shared label.")
        terms, position = [], 0
        while position < len(text) and text != "*":
            match = _TERM.match(text, position)
            if match is None:
                raise UserError(
                    f"The selector {text[:100]!r} is not valid at {text[position : position + 30]!r}. "
                    "Write it as for kubectl: team=shop,tier in (gold,silver),!experimental"
                )
            listed = match["values"] or match["value"]
            values = None if listed is None else frozenset(value.strip() for value in listed.split(","))
            negated = bool(match["absent"]) or match["sign"] == "!=" or match["word"] == "notin"
            terms.append(_Term(match["absent"] or match["key"], values, negated))
            position = match.end()
        return cls(tuple(terms))

    def matches(self, record: App | AppSet) -> bool:
        fields = {"metadata.name": record.name, "metadata.namespace": record.namespace}
        for term in self.terms:
            value = fields.get(term.key) or record.labels.get(term.key)
            if (value is not None if term.values is None else value in term.values) == term.negated:
                return False
        return True


@dataclass(frozen=True, kw_only=True)
class Scope:
    """By default every set is watched, and no plain Application that is not annotated."""

    include: Selector | None = None
    """Only sets and plain Applications that match are watched."""
    exclude: Selector | None = None
    applications: Selector | None = None
    """Plain Applications that match are opted in."""

    def watches_set(self, app_set: AppSet) -> bool:
        return self._admits(app_set)

    def watches_plain(self, app: App) -> bool:
        selected = self.applications is not None and self.applications.matches(app)
        return (selected or _annotated(app) in ("true", "yes", "on")) and self._admits(app)

    def _admits(self, record: App | AppSet) -> bool:
        return (
            _annotated(record) not in ("false", "no", "off")
            and (self.include is None or self.include.matches(record))
            and (self.exclude is None or not self.exclude.matches(record))
        )


def _annotated(record: App | AppSet) -> str:
    return record.annotations.get("watch", "").strip().lower()
