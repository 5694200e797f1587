"""Keeps glibc from holding on to freed memory, which a pod's limit counts all the same."""

import ctypes
import os
import platform

# mallopt's parameter and its value, by the environment variable with which a user may set another.
_SETTINGS = {
    # The default is eight for each of the node's cores, and the threads that come and go would use them all.
    "MALLOC_ARENA_MAX": (-8, 2),
    # This is the default, but unless it is set, glibc raises it to the largest block freed so far. Each arena then
    # keeps twice that much after a long log has passed through.
    "MALLOC_MMAP_THRESHOLD_": (-3, 128 * 1024),
}


def tune() -> None:
    """To be called before threads start. With another C library it does nothing."""
    if platform.libc_ver()[0] == "glibc":
        for variable, setting in _SETTINGS.items():
            if variable not in os.environ:
                ctypes.CDLL(None).mallopt(*setting)
