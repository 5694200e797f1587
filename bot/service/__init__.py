"""`stepwatch run`: the long-running bot and its threads."""

from bot.service.wiring import run

__all__ = ["run"]
