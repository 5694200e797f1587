"""Scores each entry as the cause of the failure, by adding up the weights of its signals.

The weights were fitted by a logistic regression over labelled logs, and rounded. One point makes an entry about 2.7
times as likely to be the cause. Those of rare signals were held near values set by judgement, and the two for a passing
run are judgement alone.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from bot.text._entries import Entry
from bot.text._signals import DETECTORS, Measure, Signal

WEIGHTS = {
    # What the entry says.
    Signal.LABELLED: 2.3,  # An error level, an exception, or a label such as `fatal:`.
    Signal.SPECIFIC: 2.7,  # What is wrong: a system error, a code, a bad status, `cannot`, `invalid`.
    Signal.COMPARISON: 2.6,  # What was expected and what came.
    Signal.DIFF: 3.1,
    Signal.KILLED: 2.5,  # Memory or disk ran out, or a signal ended the process.
    Signal.FATAL: 1.0,
    Signal.LOCATED: 0.9,  # A file and line, or a quoted name.
    Signal.HAS_BODY: 1.6,  # A failure with a trace or with details.
    Signal.DOUBTFUL: 1.5,  # Only a weak word, such as `but`, `still` or `behind`.
    Signal.VERDICT: -1.3,  # That the run failed, and not why.
    Signal.TERSE: -1.2,
    Signal.PROGRESS: -1.5,  # A step begins, or advice is given.
    Signal.HARMLESS: -2.1,  # In its own words it passed, was ignored or is only a notice.
    Signal.WARNING: -2.8,
    Signal.DEBUG: -6.0,  # A debug line, a section of warnings, or a test's captured output.
    Signal.NOT_A_MESSAGE: -4.1,  # A frame, source, help text or an echoed command.
    # Where it stands.
    Signal.LAST_BEFORE_VERDICT: 1.9,  # The last remark before the run gave up.
    Signal.LAST_REMARK: 1.2,  # The last remark before clean-up or the end of the log.
    Signal.FIGURES: 1.8,  # A late remark that sets two numbers side by side.
    Signal.CHECK: 2.0,  # A shell's test with which a traced script ended.
    Signal.STEPS_AFTER: -1.1,  # For each doubling of the steps that began or passed after it.
    Signal.OUTPUT_AFTER: -0.2,  # For each doubling of the lines after it.
    Signal.LOGGED_ON: -0.6,  # Its logger went on to write ordinary records.
    Signal.DID_NO_HARM: -3.7,  # It was ignored, or a later try succeeded.
    Signal.ALREADY_DONE: -2.0,  # Something exists already, and the run went on.
    Signal.RETRIED_IN_VAIN: 2.9,
    Signal.CONSEQUENCE: -2.8,  # It says that it follows from another error, or ends a loop of them.
    Signal.AFTER_FAILURE: -0.7,
    Signal.AFTER_VERDICT: -0.8,
    Signal.AFTER_CLEANUP: -1.4,
    # How it compares with the rest of the log, and with a run that passed.
    Signal.ODD_ONE_OUT: 2.9,
    Signal.COMMON_FAILURE: -1.7,
    Signal.ROUTINE: -2.8,
    Signal.IN_PASSING_RUN: -6.0,
    Signal.RUNS_PART: 1.5,  # The first remark that the passing run lacks.
}


def scores(entries: Sequence[Entry], further: Iterable[Measure] = ()) -> list[float]:
    result = [0.0] * len(entries)
    for at, signal, strength in chain(*(detect(entries) for detect in DETECTORS), further):
        if strength:
            result[at] += WEIGHTS[signal] * strength
    return result
