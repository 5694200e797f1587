"""Failure logs with the cause that each excerpt must hold. `python -m tests.text.corpus` prints the scores.

A file in logs/ holds many logs. `=== name | cause` starts one, `=== passing` starts the log of the same hook's passing
run, and `@@ 30 text` stands for 30 lines of `text`, in which `{n}` counts. The written-* logs are model-written. The
real-* and paired-* logs are the output of programs that were made to fail. All causes are model-labelled.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from bot.text.excerpt import explain
from bot.text.logs import read_log
from bot.text.redaction import Redactor

BATCHES = Path(__file__).parent / "logs"
SAMPLES = Path(__file__).parents[1] / "fixtures" / "logs"
TOOL_LOGS = SAMPLES.with_name("tool-logs")


@dataclass(frozen=True)
class Case:
    batch: str
    name: str
    cause: str
    raw: bytes
    raw_passing: bytes = b""
    short_cause: str = ""

    @property
    def log(self):
        return read_log([self.raw], Redactor())

    @property
    def passing(self):
        return read_log([self.raw_passing], Redactor())

    def is_in(self, text):
        return _holds(text, self.cause)

    def is_in_headline(self, text):
        return _holds(text, self.short_cause or self.cause)


def _holds(text, piece):
    return " ".join(piece.split()) in " ".join(text.split())


def cases():
    for file, cause, _ in _rows(SAMPLES):
        yield Case("samples", file.removesuffix(".log"), cause, (SAMPLES / file).read_bytes())
    for file, cause, short in _rows(TOOL_LOGS):
        passed = TOOL_LOGS / "passing" / file
        passing = passed.read_bytes() if passed.exists() else b""
        yield Case("tool-logs", file.removesuffix(".log"), cause, (TOOL_LOGS / file).read_bytes(), passing, short)
    for path in sorted(BATCHES.glob("*.txt")):
        for section in re.split(r"(?m)^=== (?=[\w-]+ \| )", path.read_text())[1:]:
            title, _, body = section.partition("\n")
            name, _, cause = title.partition(" | ")
            failed, _, passing = re.sub(r"(?m)^@@ (\d+) (.*)$", _repeat, body).partition("=== passing\n")
            yield Case(path.stem, name, cause, failed.encode(), passing.encode())


def _rows(folder):
    return [row.split("\t") for row in (folder / "expected.tsv").read_text().splitlines()[1:]]


def _repeat(match):
    return "\n".join(match[2].replace("{n}", str(n + 1)).replace("{nl}", "\n") for n in range(int(match[1])))


def _print_scores(wanted):
    batches = {}
    for case in cases():
        if not wanted or case.batch in wanted:
            batches.setdefault(case.batch, []).append(case)
    print("batch       logs  excerpt  headline  with the passing run  mean lines")
    for batch, members in batches.items():
        alone = [(case, explain(case.log)) for case in members]
        shown = sum(case.is_in(found.excerpt) for case, found in alone)
        first = sum(case.is_in_headline(found.headline) for case, found in alone)
        compared = sum(case.is_in_headline(explain(case.log, case.passing).headline) for case in members)
        length = sum(len(found.excerpt.splitlines()) for _, found in alone) / len(members)
        print(f"{batch:10} {len(members):5} {shown:8} {first:9} {compared:21} {length:11.1f}")


if __name__ == "__main__":
    _print_scores(sys.argv[1:])
