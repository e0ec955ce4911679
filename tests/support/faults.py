"""Faults at the calls that change the disk. A signal comes in a forked child, where it ends the process."""

import os
import signal
import sys
import threading
from itertools import count

import pytest


def disturb(patch, step, fault, calls=("replace", "fsync", "unlink", "fchmod")):
    """Runs `fault` before that one of the calls. Returns a list that says whether it has run."""
    steps, happened = count(), []

    def disturbed(call):
        def run(*arguments, **options):
            if next(steps) == step:
                happened.append(True)
                fault()
            return call(*arguments, **options)

        return run

    for name in calls:
        patch.setattr(os, name, disturbed(getattr(os, name)))
    return happened


def was_ended(work, step, number, **options):
    """Whether the work got as far as that step, where the signal ended it."""
    if not (child := os.fork()):
        try:
            if number != signal.SIGKILL:
                signal.signal(number, signal.SIG_DFL)
            # A signal that one thread blocks goes to another.
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            disturb(pytest.MonkeyPatch(), step, lambda: os.kill(os.getpid(), number), **options)
            work()
        finally:
            os._exit(sys.exc_info()[0] is not None)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -number)
    return bool(status)
