"""`python -P leaping.py FILE run`: stepwatch with a wall clock that is ahead by the seconds that FILE holds."""

import mmap
import runpy
import struct
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    with Path(sys.argv.pop(1)).open("rb") as file:
        ahead = mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ)
    real = time.time
    time.time = lambda: real() + struct.unpack_from("d", ahead)[0]
    runpy.run_module("bot", run_name="__main__")
