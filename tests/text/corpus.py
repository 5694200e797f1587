"""Failure logs with the cause that each excerpt must hold. `python -m tests.text.corpus` prints the scores.

A file in logs/ holds many logs. `=== name | cause` starts one, and `@@ 30 text` stands for 30 lines of `text`, in which
`{n}` counts. The written-* logs are model-written; the real-* logs are the output of programs that were made to fail.
All causes are model-labelled.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from bot.text.excerpt import excerpt, headline
from bot.text.logs import read_log
from bot.text.redaction import Redactor

BATCHES = Path(__file__).parent / "logs"
SAMPLES = Path(__file__).parents[1] / "fixtures" / "logs"


@dataclass(frozen=True)
class Case:
    batch: str
    name: str
    cause: str
    raw: bytes

    @property
    def log(self):
        return read_log([self.raw], Redactor())

    def is_in(self, text):
        return " ".join(self.cause.split()) in " ".join(text.split())


def cases():
    for row in (SAMPLES / "expected.tsv").read_text().splitlines()[1:]:
        file, cause, _ = row.split("\t")
        yield Case("samples", file.removesuffix(".log"), cause, (SAMPLES / file).read_bytes())
    for path in sorted(BATCHES.glob("*.txt")):
        for section in re.split(r"(?m)^=== (?=[\w-]+ \| )", path.read_text())[1:]:
            title, _, body = section.partition("\n")
            name, _, cause = title.partition(" | ")
            yield Case(path.stem, name, cause, re.sub(r"(?m)^@@ (\d+) (.*)$", _repeat, body).encode())


def _repeat(match):
    return "\n".join(match[2].replace("{n}", str(n + 1)).replace("{nl}", "\n") for n in range(int(match[1])))


def _print_scores(wanted):
    batches = {}
    for case in cases():
        if not wanted or case.batch in wanted:
            batches.setdefault(case.batch, []).append(case)
    print("batch       logs  last 12  excerpt  headline  mean lines")
    for batch, members in batches.items():
        excerpts = [excerpt(case.log) for case in members]
        tail = sum(case.is_in("\n".join(case.log.splitlines()[-12:])) for case in members)
        missed = [case.name for case, text in zip(members, excerpts, strict=True) if not case.is_in(text)]
        first = sum(case.is_in(headline(text)) for case, text in zip(members, excerpts, strict=True))
        length = sum(len(text.splitlines()) for text in excerpts) / len(members)
        print(f"{batch:10} {len(members):5} {tail:8} {len(members) - len(missed):8} {first:9} {length:11.1f}", *missed)


if __name__ == "__main__":
    _print_scores(sys.argv[1:])
