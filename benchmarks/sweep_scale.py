"""What Prefect adds to a sweep, what the cache saves, and how both grow with the queue.

    python -m benchmarks.sweep_scale [--tickets 200]

Jira, Pulp, git, the lookaside, the forge and the model are the tests' loopback servers. One ticket in ten
needs the model. Each measured process starts with empty caches, and with a new SQLite server as `serve`
starts it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from cve_agent.base import telemetry

WORKERS = 4


def library_alone(config):
    """The same steps on the same threads, outside any flow."""
    from contextlib import nullcontext

    from blocks.services import Services, using
    from flows.analysis import analyze
    from tasks import investigate
    from tasks.case import Case
    from tasks.collect import collect_identities, read_ticket

    investigate.model_slot = lambda _: nullcontext()
    services = Services(Path(config), None, None)

    def decide(entry):
        with using(services), Case(services, entry.key) as case:
            read_ticket(case)
            collect_identities(case)
            return analyze(case).status

    with ThreadPoolExecutor(WORKERS) as pool:
        print(json.dumps(list(pool.map(decide, services.tickets.queue()))))


def empty_flow(tickets, steps):
    """A child run for each ticket, with a slot, as many empty tasks as a real one has, and an artifact."""
    from contextvars import copy_context

    from prefect import flow, task
    from prefect.artifacts import create_markdown_artifact
    from prefect.cache_policies import NO_CACHE

    from cve_agent.settings import LimitSettings
    from tasks.limits import ticket_slot
    from tasks.runs import ChildRuns

    nothing = task(lambda: None, name="step", cache_policy=NO_CACHE, persist_result=False)

    @flow(persist_result=False)
    def child(key: str):
        with ticket_slot([key], LimitSettings()):
            for _ in range(int(steps)):
                nothing()
        create_markdown_artifact("Nothing", key=key.lower())

    @flow(persist_result=False)
    def parent():
        children, keys = ChildRuns(child), [f"HUM-{number}" for number in range(int(tickets))]
        with ThreadPoolExecutor(WORKERS) as pool:
            runs = [pool.submit(copy_context().run, children.run, key, {"key": key}, []) for key in keys]
        print(json.dumps([run.result()[1].is_completed() for run in runs]))

    parent()


@contextmanager
def distribution(folder, tickets):
    from tests.support.distribution import PARTS, Distribution
    from tests.support.models import FakeOpenAi, answer
    from tests.support.server import Server

    with Server(tls=True) as server:
        distro = Distribution(server, folder)
        distro.jira.page_size = 100
        distro.config["model"] = FakeOpenAi(server, answer("needs_human")).config
        for number in range(tickets):
            key, package = f"HUM-{number + 1}", f"quill{number // len(PARTS)}x"
            distro.backportable(key, package, PARTS[number % len(PARTS)])
            if number % 10 == 9:
                distro.ticket(key, package=package, assessment="NEEDS REVIEW")
        yield distro


@contextmanager
def new_machine(distro):
    """Yields the server's history, and a function that gives a process's seconds, peak MB and output."""
    from deployments.local_server import lasting_server
    from tests.support.history import History
    from tests.support.models import API_KEY
    from tests.support.server import authority

    with tempfile.TemporaryDirectory() as home, lasting_server(Path(home, "server")) as server:
        server.wait_until_ready()
        authority().cert_pem.write_to_path(f"{home}/ca.pem")
        environment = {
            **{
                name: os.environ[name]
                for name in ("PATH", "PYTHONPATH", *telemetry.OFF)
                if name in os.environ
            },
            **dict.fromkeys(("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO"), f"{home}/ca.pem"),
            **distro.environment,
            "HOME": home,
            "PREFECT_API_URL": server.url,
            "PREFECT_API_AUTH_STRING": server.password,
            "OPENAI_API_KEY": API_KEY,
        }

        def measure(*argv):
            start = time.monotonic()
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(list(map(str, argv)), env=environment, **pipes) as process:
                output = json.load(process.stdout)
                usage = os.wait4(process.pid, 0)[2]
            return time.monotonic() - start, usage.ru_maxrss / 1024, output

        yield History(server.url, server.password), measure


def main(tickets):
    sweep = [Path(sys.executable).with_name("hummingbird-cve-agent"), "sweep"]
    part = [sys.executable, "-m", "benchmarks.sweep_scale", "--part"]
    with tempfile.TemporaryDirectory() as folder:
        with (
            distribution(Path(folder, "small"), tickets // 10) as distro,
            new_machine(distro) as (_, measure),
        ):
            small, small_memory, _ = measure(*sweep, *distro.arguments())
        with distribution(Path(folder, "large"), tickets) as distro:
            with new_machine(distro) as (history, measure):
                first, memory, report = measure(*sweep, *distro.arguments())
                runs = history.post("/flow_runs/count")
                distro.server.requests.clear()
                second, _, again = measure(*sweep, *distro.arguments())
                children = history.post("/flow_runs/count") - runs - 1
                downloads, model_calls = (len(distro.server.seen(path)) for path in ("/lookaside/", "/chat/"))
                steps = len(history.tasks(report["tickets"][0]["flow_run"]))
            with new_machine(distro) as (_, measure):
                library, _, verdicts = measure(*part, "library_alone", distro.arguments()[1])
                empty, _, completed = measure(*part, "empty_flow", tickets, steps)
    assert all(completed) and verdicts == [item["result"]["status"] for item in report["tickets"]]

    counts = report["counts"]
    print(f"{tickets} tickets: {first:.1f} s, {counts['failed']} failed, {counts['prepared']} prepared")
    print(f"library alone: {library:.1f} s; empty flow of {steps} tasks a ticket: {empty:.1f} s")
    print(f"  the sweep takes {first / (library + empty):.2f}x their sum")
    print(f"second sweep: {second:.1f} s, {first / second:.1f}x faster, {again['counts']['cached']} cached")
    print(f"  {children} child runs, {downloads} source downloads, {model_calls} model calls")
    print(f"{tickets // 10} tickets: {small:.1f} s; ten times the tickets take {first / small:.1f}x the time")
    print(f"peak memory: {small_memory:.0f} MB, then {memory:.0f} MB ({memory / small_memory:.2f}x)")


if __name__ == "__main__":
    telemetry.turn_off()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tickets", type=int, default=200)
    parser.add_argument("--part", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.part:
        {"library_alone": library_alone, "empty_flow": empty_flow}[arguments.part[0]](*arguments.part[1:])
    else:
        main(arguments.tickets)
