"""stepwatch: says which RollingSync step is stuck, why, and what each tenant serves."""

from bot import _moved

_moved.install()
