"""Slack's rate limits (https://docs.slack.dev/apis/web-api/rate-limits), as one token bucket per app and method."""

import math
import time

# Calls a minute, and the burst that is tolerated.
_LIMITS = {
    "apps.connections.open": (1, 10),
    "chat.postMessage": (60, 3),
    "chat.update": (50, 50),
    "chat.delete": (50, 50),
    "chat.postEphemeral": (100, 100),
    "conversations.history": (50, 50),
    "conversations.replies": (50, 50),
    "conversations.info": (50, 50),
    "conversations.members": (100, 100),
    "conversations.open": (50, 50),
    "conversations.list": (20, 20),
    "users.conversations": (50, 50),
    "users.info": (100, 100),
    "files.getUploadURLExternal": (100, 100),
    "files.completeUploadExternal": (100, 100),
}


class RateLimits:
    def __init__(self, enforced: bool):
        self.enforced = enforced
        self._buckets: dict[tuple, tuple[float, float]] = {}

    def retry_after(self, method, token, channel) -> int:
        """Spend one call and return 0, or say how many seconds to wait. Posting is limited per channel."""
        if not self.enforced or method not in _LIMITS:
            return 0
        per_minute, burst = _LIMITS[method]
        key, now = (method, token, channel if method == "chat.postMessage" else None), time.monotonic()
        left, since = self._buckets.get(key, (burst, now))
        left = min(burst, left + (now - since) * per_minute / 60)
        if left < 1:
            return math.ceil((1 - left) * 60 / per_minute)
        self._buckets[key] = (left - 1, now)
        return 0
