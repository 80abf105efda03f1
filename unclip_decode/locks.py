"""Locks that stay usable in a forked process, such as ZeroGPU's worker."""

import os
import threading


def fork_safe_lock() -> "threading.RLock":
    """Return a reentrant lock that a fork waits for.

    A child that inherited a lock while another thread held it could never acquire it.
    """
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
