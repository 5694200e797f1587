"""Snapshots: a cluster's state in files, for post-mortems and bug reports."""

from bot.cluster.snapshot.reading import Snapshot

__all__ = ["Snapshot"]
