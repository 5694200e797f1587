"""`python -m tests.text.speed` prints the processor time that redaction and excerpts take, as the best of three."""

import random
import time
import timeit
from itertools import repeat

from bot.text.excerpt import explain
from bot.text.logs import read_log
from bot.text.redaction import Redactor
from tests.text.corpus import cases

MEGABYTE = 1_000_000


def _milliseconds(work):
    return 1_000 * min(timeit.repeat(work, timer=time.process_time, repeat=3, number=1))


def _report(name, chunks, redactor):
    log = read_log(chunks, redactor)
    reading, choosing = _milliseconds(lambda: read_log(chunks, redactor)), _milliseconds(lambda: explain(log))
    comparing = _milliseconds(lambda: explain(log, log))
    print(f"{name:32} read and redact {reading:7.1f} ms, excerpt {choosing:6.1f} ms, compared {comparing:6.1f} ms")


def main():
    redactor = Redactor()
    messages = [f'ReplicaSet "web-{n:x}" has successfully progressed.' for n in range(65_000)]
    print(f"65,000 status messages: {_milliseconds(lambda: list(map(redactor.clean, messages))):.0f} ms")
    failures = [case.raw for case in cases()]
    progress = b"".join(b"2026-10-03T01:00:00Z INFO imported row %d of 20000, 0 errors\n" % n for n in range(20_000))
    names = ("".join(chr(97 + int(digit)) for digit in str(n)) for n in range(30_000))
    different = "".join(f"INFO copied {name} to the bucket of its tenant\n" for name in names).encode()
    logs = {
        "a log of median size": [sorted(failures, key=len)[len(failures) // 2]],
        "1 MB of progress": [progress[:MEGABYTE]],
        "1 MB of mixed failures": [(b"".join(failures) * 5)[:MEGABYTE]],
        "1 MB of different lines": [different[:MEGABYTE]],
        "1 MB with 48,000 secrets": [b"postgres://u:pw@h/db\n" * 48_000],
        "a 10 MB line of hex": [random.Random(1).randbytes(5 * MEGABYTE).hex().encode()],
        "1 GB, from memory": list(repeat(progress[:MEGABYTE], 1_000)),
    }
    for name, chunks in logs.items():
        _report(name, chunks, redactor)


if __name__ == "__main__":
    main()
