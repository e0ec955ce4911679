"""How long `run` and `sweep` take, what the cache saves, and how both grow with the queue.

    python -m benchmarks.sweep_scale [--tickets 200]
    python -m benchmarks.sweep_scale --beside COMMAND [--rounds 3]

Jira, Pulp, git, the lookaside, the forge and the model are the tests' loopback servers. One ticket in ten
needs the model. With --beside, another build's command takes turns with this one on the same tickets.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median

from cve_agent.base import telemetry

AGENT = Path(sys.executable).with_name("hummingbird-cve-agent")
WRITES = ("--post-comment", "--submit-mr")


@contextmanager
def distribution(folder, tickets):
    from tests.support.distribution import PARTS, Distribution
    from tests.support.models import FakeOpenAi, answer
    from tests.support.server import Server

    with Server(tls=True) as server:
        distro = Distribution(server, folder)
        distro.jira.page_size = 100
        distro.config["discovery"] = {"sources": []}
        distro.config["model"] = FakeOpenAi(server, answer("needs_human")).config
        for number in range(tickets):
            key, package = f"HUM-{number + 1}", f"quill{number // len(PARTS)}x"
            distro.backportable(key, package, PARTS[number % len(PARTS)])
            if number % 10 == 9:
                distro.ticket(key, package=package, assessment="NEEDS REVIEW")
        yield distro


@contextmanager
def new_machine(distro, serving=None):
    """Yields a function that gives a command's seconds, peak MB and output. Its caches start empty.

    With `serving`, that command's `serve` is running, and otherwise each run starts a temporary server.
    """
    from tests.support.history import eventually
    from tests.support.models import API_KEY
    from tests.support.postgres import free_port
    from tests.support.server import authority

    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        authority().cert_pem.write_to_path(f"{home}/ca.pem")
        environment = {
            **{name: os.environ[name] for name in ("PATH", *telemetry.OFF)},
            **dict.fromkeys(("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO"), f"{home}/ca.pem"),
            **distro.environment,
            "HOME": home,
            "OPENAI_API_KEY": API_KEY,
        }
        if serving:
            port, log = free_port(), Path(home, "serve.log")
            argv = [serving, "serve", "--port", str(port), *distro.arguments()]
            output = stack.enter_context(log.open("w"))
            server = stack.enter_context(
                subprocess.Popen(argv, env=environment, stdout=output, stderr=output)
            )
            stack.callback(server.terminate)
            eventually(lambda: "Ctrl-C stops" in log.read_text(), 300)
            environment["PREFECT_API_URL"] = f"http://127.0.0.1:{port}/api"

        def measure(*argv):
            start = time.monotonic()
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            argv = [*map(str, argv), *distro.arguments()]
            with subprocess.Popen(argv, env=environment, **pipes) as process, ThreadPoolExecutor(1) as pool:
                peak = pool.submit(peak_memory, process.pid)
                output = json.load(process.stdout)
            return time.monotonic() - start, peak.result(), output

        yield measure


def peak_memory(pid):
    """Of the command's own process, in MB. `wait4` would give its server's if that is larger."""
    peak = 0
    with suppress(OSError):
        while found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            peak = int(found[1]) / 1024
            time.sleep(0.1)
    return peak


def scale(tickets):
    with tempfile.TemporaryDirectory() as folder:
        with (
            distribution(Path(folder, "small"), tickets // 10) as distro,
            new_machine(distro, AGENT) as measure,
        ):
            small, small_memory, _ = measure(AGENT, "sweep")
        with (
            distribution(Path(folder, "large"), tickets) as distro,
            new_machine(distro, AGENT) as measure,
        ):
            first, memory, report = measure(AGENT, "sweep")
            distro.server.requests.clear()
            second, _, again = measure(AGENT, "sweep")
            downloads, model_calls = (len(distro.server.seen(path)) for path in ("/lookaside/", "/chat/"))
    counts = report["counts"]
    print(f"{tickets} tickets: {first:.1f} s, {counts['failed']} failed, {counts['prepared']} prepared")
    print(f"second sweep: {second:.1f} s, {first / second:.1f}x faster, {again['counts']['cached']} cached")
    print(f"  {downloads} source downloads, {model_calls} model calls")
    print(f"{tickets // 10} tickets: {small:.1f} s; ten times the tickets take {first / small:.1f}x the time")
    print(f"peak memory: {small_memory:.0f} MB, then {memory:.0f} MB ({memory / small_memory:.2f}x)")


def beside(other, rounds):
    jobs = {
        "one run": (False, "run", "HUM-1"),
        "sweep of 40": (False, "sweep"),
        "sweep of 40, writing": (False, "sweep", *WRITES),
        "sweep of 40 beside serve": (True, "sweep"),
        "sweep of 40 beside serve, writing": (True, "sweep", *WRITES),
    }
    for name, (lasting, *job) in jobs.items():
        seconds, verdicts = {other: [], AGENT: []}, []
        for command in [other, AGENT] * rounds:
            with (
                tempfile.TemporaryDirectory() as folder,
                distribution(Path(folder), 40) as distro,
                new_machine(distro, command if lasting else None) as measure,
            ):
                # What a command keeps to start faster is not held against either.
                measure(command, "sweep", "--limit", 0)
                taken, _, output = measure(command, *job)
            seconds[command].append(taken)
            verdicts.append(output.get("status") or output["counts"]["verdicts"])
        assert all(each == verdicts[0] for each in verdicts), verdicts
        theirs, ours = map(median, seconds.values())
        print(f"{name}: {ours:.1f} s against {theirs:.1f} s, {ours / theirs:.2f}x", flush=True)


if __name__ == "__main__":
    telemetry.turn_off()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tickets", type=int, default=200)
    parser.add_argument("--beside", type=Path, metavar="COMMAND")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    beside(arguments.beside, arguments.rounds) if arguments.beside else scale(arguments.tickets)
