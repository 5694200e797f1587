"""Live clusters as a source: the hub with Argo CD, and every cluster that a watched app deploys to."""

from bot.cluster.fleet.fleet import Fleet

__all__ = ["Fleet"]
