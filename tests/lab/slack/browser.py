"""Opens the stand-in's page in an installed Chromium. Nothing is downloaded."""

import contextlib
import importlib.util
import os
import shutil
from pathlib import Path

from tests.lab.slack.workspace import ONCALL

_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# Without these the browser calls its maker at every start.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_browser() -> str | None:
    """The browser that $CHROMIUM names, else a usual one. None when it or Playwright is missing."""
    if importlib.util.find_spec("playwright") is None:
        return None
    return next(filter(None, map(shutil.which, (os.environ.get("CHROMIUM", ""), *_PROGRAMS))), None)


@contextlib.contextmanager
def open_page(slack, channel=None, *, width=390, scale=1):
    """Yield a Playwright page that shows a channel, or with `channel=ONCALL` that user's direct messages."""
    program = find_browser()
    if program is None:
        raise RuntimeError("No browser to drive: install Chromium (or set CHROMIUM) and the playwright package.")
    from playwright.sync_api import sync_playwright

    shown = slack.workspace.direct_channel(ONCALL) if channel == ONCALL else slack.channel(channel)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser:
        page = browser.new_page(viewport={"width": width, "height": 300}, device_scale_factor=scale)
        page.goto(f"{slack.page_url}?channel={shown.id}")
        page.wait_for_selector("#channels a")
        yield page


def screenshot(slack, path, channel=None, *, width=390, scale=2) -> Path:
    """Save the whole channel as a PNG, by default as wide as a phone."""
    with open_page(slack, channel, width=width, scale=scale) as page:
        page.set_viewport_size({"width": width, "height": page.evaluate("document.body.scrollHeight")})
        page.screenshot(path=path)
    return Path(path)
