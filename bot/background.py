"""The one kind of thread that repeats a step until it is stopped."""

import threading
import time
from collections.abc import Callable


class BackgroundThread:
    """Calls `step`, waits for as many seconds as it returns or until `wake`, and calls it again.

    `last_step` runs in the same thread after `stop`. Steps are at least `gap` seconds apart, however often it is woken.
    """

    def __init__(
        self, name: str, step: Callable[[], float], last_step: Callable[[], object] | None = None, gap: float = 0.0
    ) -> None:
        self.stepped: float | None = None  # when the latest step began, by the monotonic clock
        self._step, self._last_step, self._gap = step, last_step, gap
        self._woken, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    @property
    def stopping(self) -> bool:
        return self._stopping.is_set()

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self, timeout: float | None = None) -> None:
        """Waits for the thread to end, for at most `timeout` seconds. A step may call it too."""
        self._stopping.set()
        self.wake()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(timeout)

    def _run(self) -> None:
        while not self._stopping.wait(self._gap):
            self.stepped = time.monotonic()
            self._woken.wait(self._step())
            self._woken.clear()
        if self._last_step:
            self._last_step()
