"""Plays a stuck rollout through the real bot into a local stand-in for Slack."""

import argparse
import signal
import sys

from rich.console import Console

from tests.demo.scenes import LiveScene, RecordedScene
from tests.demo.story import Story
from tests.lab.programs import LabError, unavailable_reason


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.demo", description=__doc__)
    parser.add_argument("--replay", action="store_true", help="replay a recorded cluster, even where the lab can run")
    parser.add_argument("--port", type=int, default=0, help="the page's loopback port (default: a free one)")
    arguments = parser.parse_args()
    if not 0 <= arguments.port <= 65535:
        parser.error("--port must be between 1 and 65535")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    console = Console(highlight=False, markup=False, emoji=False)
    if reason := unavailable_reason():
        console.print(f"No live cluster here: {reason}.")
    scene = RecordedScene() if reason or arguments.replay else LiveScene()
    try:
        Story(console, scene, interactive=sys.stdin.isatty(), port=arguments.port).play()
    except KeyboardInterrupt:
        console.print("\nStopped.")
        return 130
    except (LabError, OSError) as error:
        other_way = " `python -m tests.demo --replay` needs no cluster." if isinstance(scene, LiveScene) else ""
        print(f"The demo failed: {error}{other_way}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
