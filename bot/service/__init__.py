"""`stepwatch run`: the long-running bot and its threads."""

from bot.service.shutdown import limit_exit
from bot.service.wiring import run

__all__ = ["limit_exit", "run"]
