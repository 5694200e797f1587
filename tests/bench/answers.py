"""The row on how soon a slash command is answered."""

import gc
import os
import random
import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tests.bench import load
from tests.bench.delays import failing_shown, prepare
from tests.bench.load import Load
from tests.bench.results import Result, percentile
from tests.bench.stage import Stage, cpu_seconds
from tests.lab.programs import LabError
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot

_COMMANDS, _AT_ONCE = 1000, 20
_QUESTIONS = (
    *("status", "status {set}", "status {stuck}", "why {stuck}", "why {tenant}"),
    *("versions", "versions {set}", "blocked {stuck}", "history {tenant}", "incidents"),
)


def commands(stage: Stage) -> Iterator[Result]:
    """Asks status, why, versions, blocked, history and incidents with ten sets stuck, at rest and under load.

    Each answer is followed by the next question at once.
    """
    count, chance = max(len(stage.sets) // 10, 1), random.Random(0)
    stuck = stage.sets[:count]
    with SlackStandIn() as slack, stage.bot(slack) as bot:
        prepare(stage, stuck)
        stage.write(write for each in stuck for write in each.tenants[0].fail_hook())
        slack.wait_for(lambda: failing_shown(slack)[-1][1] == count, 60, "the incidents to open")
        questions = []
        for number in range(_COMMANDS):
            each = chance.choice(stage.sets)
            names = {"set": each.name, "stuck": chance.choice(stuck).name, "tenant": chance.choice(each.tenants).name}
            questions.append(_QUESTIONS[number % len(_QUESTIONS)].format(**names))
        with Load(stage.etcd, load.reconciling(stage.sets)):
            usual = _timed(slack, bot, questions)
        with Load(stage.etcd, load.busy(stage.sets, stage.sets[count:])):
            busy = _timed(slack, bot, questions)
    measure = f"Slash command → answer, p99 of {_COMMANDS:,}, {_AT_ONCE} at once"
    yield Result(measure, "≤ 250 ms", str(usual), percentile(usual.seconds, 99) <= 0.25)
    yield Result(f"{measure}, at 100 changes a second", "≤ 200 ms", str(busy), percentile(busy.seconds, 99) <= 0.2)


class _Answers(NamedTuple):
    seconds: list[float]
    cpu: float  # the bot's seconds
    cores: float  # how many the whole machine kept busy

    def __str__(self) -> str:
        p99, median = percentile(self.seconds, 99) * 1000, statistics.median(self.seconds) * 1000
        cost = f"{self.cpu / len(self.seconds) * 1000:.1f} ms of the bot's CPU each, {self.cores:.1f} cores busy"
        return f"{p99:.0f} ms (median {median:.0f} ms, {cost})"


def _timed(slack: SlackStandIn, bot: Bot, questions: list[str]) -> _Answers:
    time.sleep(3)
    began, ours, idle = time.monotonic(), cpu_seconds(bot.pid), _idle_seconds()
    gc.disable()  # One collection here would stop the stand-in for 20 answers, and they would be the p99.
    try:
        seconds = _ask(slack, questions)
    finally:
        gc.enable()
    cores = os.cpu_count() - (_idle_seconds() - idle) / (time.monotonic() - began)
    return _Answers(seconds, cpu_seconds(bot.pid) - ours, cores)


def _idle_seconds() -> float:
    return float(Path("/proc/uptime").read_text().split()[1])


def _ask(slack: SlackStandIn, questions: list[str]) -> list[float]:
    """Each answer is followed by the next question at once."""
    asked, waiting = [], []
    for question in questions:
        while len(waiting) >= _AT_ONCE:
            slack.wait_for(lambda waiting=waiting: any(request.responses for request in waiting), what="an answer")
            waiting = [request for request in waiting if not request.responses]
        waiting.append(slack.command(question))
        asked.append(waiting[-1])
    for question, request in zip(questions, asked, strict=True):
        if not re.search(r"\b(set\d|c\d|tenants)", answer := request.answer().plain) or "could not" in answer:
            raise LabError(f"The bot answered {question!r} with: {answer}")
    return [request.answer_seconds for request in asked]
