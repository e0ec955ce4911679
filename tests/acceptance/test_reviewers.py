"""Reviewers who act at once, or are killed. Each has a Prefect server of their own, and shares the store."""

import json
import re
from contextlib import nullcontext

import psycopg
import pytest

from tests.support.distribution import PARTS
from tests.support.postgres import postgres
from tests.support.server import DROP
from tests.support.timing import eventually

PROGRAM = "hummingbird-cve-agent"
KEYS = ["HUM-1", "HUM-2", "HUM-3"]
LOGGING_LOCKS = """
import logging
from cli.main import main
logging.getLogger("filelock").addHandler(logging.StreamHandler())
logging.getLogger("filelock").setLevel(logging.DEBUG)
main()
"""


@pytest.fixture(params=["sqlite", "postgresql"])
def reviewers(request, machine):
    """With PostgreSQL they share no folder, as on two machines."""
    with postgres() if request.param == "postgresql" else nullcontext() as address:
        first = machine("first", **({"STORE_DATABASE_URL": f"postgresql://{address}"} if address else {}))
        shared = "STORE_DATABASE_URL" if address else "XDG_DATA_HOME"
        yield first, machine("second", **{shared: first.environment[shared]})


def approve(reviewer, distro, *keys):
    flags = ("--approve", "--post-comment", "--reviewer", reviewer.folder.name, *distro.arguments())
    return reviewer.start("python", "-P", "-c", LOGGING_LOCKS, "review", *keys, *flags)


def one_waits_for_a_turn(first, second):
    if url := first.environment.get("STORE_DATABASE_URL"):
        with psycopg.connect(url) as database:
            return database.execute(
                "select from pg_locks where locktype = 'advisory' and not granted"
            ).rowcount
    return re.search("not acquired on .*ticket-lock", first.output() + second.output())


def queue_of(reviewer, distro):
    reviewer.run(PROGRAM, "queue", *distro.arguments(), "--output", reviewer.folder / "queue.json")
    return json.loads((reviewer.folder / "queue.json").read_text())["tickets"]


def test_two_at_once(distro, reviewers):
    for key, part in zip(KEYS, PARTS, strict=True):
        distro.backportable(key, part=part)
    first, second = reviewers
    first.run(PROGRAM, "sweep", "--group", *distro.arguments())

    def held(request):
        """Until the other reviewer is kept waiting, or makes the same write because nothing stopped them."""
        eventually(lambda: one_waits_for_a_turn(first, second) or distro.server.seen("/work-items/")[1:])
        return distro.server.answer(request)

    distro.config["workqueue"] = {"timeout": 300}
    distro.server.fail("/work-items/", held, held)
    processes = [approve(first, distro, "HUM-1"), approve(second, distro, "HUM-3", "HUM-2")]

    assert [process.wait() for process in processes] == [0, 0], first.output() + second.output()
    assert [distro.writes(key) for key in KEYS] == [(1, 1, 1)] * 3
    assert len(distro.server.seen("/work-items/")) == 1
    assert len({(item["need"], item["review"]["by"]) for item in queue_of(second, distro)}) == 1


def test_kills_before_and_after_each_write(distro, reviewers):
    distro.backportable("HUM-1")
    first, second = reviewers
    first.run(PROGRAM, "sweep", *distro.arguments())

    def killed(pattern, *, lands):
        def kill(request):
            if lands:
                distro.server.answer(request)
            process.kill()
            return DROP

        distro.server.fail(pattern, kill, method="POST")
        process = approve(first, distro, "HUM-1")
        assert process.wait() == -9
        return distro.writes("HUM-1")

    assert killed("/work-items/", lands=False) == (0, 0, 0)
    assert "has not been submitted" in queue_of(second, distro)[0]["reason"]
    assert killed("/work-items/", lands=True) == (0, 0, 1)
    assert killed("/comment", lands=True) == (1, 0, 1)
    assert killed("/attachments", lands=True) == (1, 1, 1)
    assert approve(second, distro, "HUM-1").wait() == 0

    (item,) = queue_of(second, distro)
    assert (distro.writes("HUM-1"), item["need"], item["review"]["by"]) == ((1, 1, 1), "waiting", "first")
