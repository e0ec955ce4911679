"""The real program in a process of its own, with folders of its own."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
FOLDERS = ("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_DATA_HOME", "PREFECT_HOME")


class Account:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        for name in FOLDERS:
            (folder / name).mkdir(parents=True)

    def start(self, *arguments, code="from cli.main import main; main()", **environment):
        ambient = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        own = {name: str(self.folder / name) for name in FOLDERS} | {"PYTHONPATH": str(ROOT)}
        # A test run in the background or under nohup would pass on that these signals are to be ignored.
        code = (
            "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
            f"signal.signal(signal.SIGHUP, signal.SIG_DFL)\n{code}"
        )
        log = self.folder / f"{len(self.started)}.log"
        with log.open("w") as stderr:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", code, *map(str, arguments)],
                env=ambient | own | environment,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                start_new_session=True,
            )
        process.said = log.read_text
        self.started.append(process)
        return process

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        return process.wait(), process.said()

    def stop(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def running(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return found
