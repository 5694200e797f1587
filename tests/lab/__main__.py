"""Runs a lab in the foreground, for tests to attach to and for looking around."""

import argparse
import signal
import sys
import time

from tests.lab.lab import ATTACH, start_lab
from tests.lab.programs import ARGOCD_VERSIONS, DEFAULT_ARGOCD, LabError, program


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    parser.add_argument("--argocd", choices=ARGOCD_VERSIONS, default=DEFAULT_ARGOCD)
    version = parser.parse_args().argocd
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began = time.monotonic()
    try:
        with start_lab(version) as lab:
            print(f"# Up in {time.monotonic() - began:.0f} s with Argo CD {version}. Ctrl-C ends it. In another shell:")
            print(f"export {ATTACH}={lab.argocd.folder} KUBECONFIG={lab.kubeconfig}")
            print(f'export PATH="{program("kubectl").parent}:$PATH"', flush=True)
            signal.pause()
    except KeyboardInterrupt:
        return
    except LabError as error:
        sys.exit(f"No lab: {error}")


if __name__ == "__main__":
    main()
