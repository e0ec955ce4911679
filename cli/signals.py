"""Ends the program within seconds of SIGINT, SIGTERM or SIGHUP, whatever its threads are waiting for.

The main thread is interrupted, so that runs report their end and files are put back. A watchdog thread
ends the process if that takes too long. It hears of a signal from the interpreter, so it works while the
main thread is stuck in C, and while Prefect has put its own handler in place of ours.
"""

import os
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

from cve_agent.base import process, scratch

if TYPE_CHECKING:
    import psutil

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NUDGE = signal.SIGUSR2
# Seconds after the signal: workers may finish a write until the first, and runs report until the second.
_WORKER_SECONDS = 2
_DEADLINE_SECONDS = 7
_NUDGE_SECONDS = 0.2


@contextmanager
def ended_by_signals() -> Iterator[None]:
    """After a signal the process exits with 128 plus its number, and leaves no child behind.

    A command that still succeeds, as `serve` does, exits with 0.
    """
    watchdog, succeeded = _Watchdog(), False
    try:
        watchdog.arm()
        yield
    except SystemExit as end:
        succeeded = not end.code
        raise
    finally:
        if watchdog.heard_signal():
            watchdog.exit(succeeded=succeeded)


class _Watchdog:
    def __init__(self) -> None:
        self._reader, self._writer = os.pipe()
        self._number: int | None = None
        self._interrupted = False
        self._children: list[psutil.Process] = []
        self._listened = threading.Event()
        self._exiting = threading.Lock()

    def arm(self) -> None:
        # The thread inherits this mask, so that signals go to the main thread and break its waits.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
        threading.Thread(target=self._watch, name="signals", daemon=True).start()
        os.set_blocking(self._writer, False)
        signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        signal.signal(_NUDGE, _stop_waiting_for_workers)
        for number in _ENDING:
            # `nohup`, and a shell's background jobs, ask for a signal to be ignored.
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._interrupt)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def heard_signal(self) -> bool:
        """Stops listening, once the watchdog has caught up."""
        self._interrupted = True
        os.write(self._writer, b"\0")
        self._listened.wait()
        return self._number is not None

    def exit(self, *, succeeded: bool = False) -> NoReturn:
        """Without Python's own shutdown, which waits for every worker thread."""
        assert self._number
        with self._exiting:
            try:
                import psutil

                for child in {*self._children, *_descendants()}:
                    with suppress(psutil.Error):
                        child.kill()
                scratch.remove_own()
            finally:
                os._exit(0 if succeeded else 128 + self._number)

    def _interrupt(self, _number: int, _frame: FrameType | None) -> None:
        """Only once, so that an impatient second signal does not cut the clean-up short."""
        if not self._interrupted:
            self._interrupted = True
            raise KeyboardInterrupt

    def _watch(self) -> None:
        while (number := os.read(self._reader, 1)[0]) and number not in _ENDING:
            pass
        self._number = number or None
        self._listened.set()
        if not number:
            return
        start = time.monotonic()
        process.stopping.set()
        # Noted now, because a child whose parent ends is no longer found as ours.
        self._children = _descendants()
        time.sleep(_WORKER_SECONDS)
        while time.monotonic() - start < _DEADLINE_SECONDS:
            signal.pthread_kill(threading.main_thread().ident or 0, _NUDGE)
            time.sleep(_NUDGE_SECONDS)
        self.exit()


def _stop_waiting_for_workers(_number: int, frame: FrameType | None) -> None:
    """A flow reports its end only after its pool has shut down, which a blocked worker prevents."""
    if any(
        caller.f_code is ThreadPoolExecutor.shutdown.__code__ for caller, _ in traceback.walk_stack(frame)
    ):
        raise KeyboardInterrupt


def _descendants() -> "list[psutil.Process]":
    import psutil

    return list(psutil.Process().children(recursive=True))
