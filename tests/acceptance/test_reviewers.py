"""Reviewers who act at once, or are killed. Each has a Prefect server of their own, and shares the store."""

import json
import threading
from contextlib import nullcontext

import pytest

from tests.support.distribution import PARTS
from tests.support.postgres import postgres
from tests.support.server import DROP

PROGRAM = "hummingbird-cve-agent"
KEYS = ["HUM-1", "HUM-2", "HUM-3"]


@pytest.fixture(params=["sqlite", "postgresql"])
def reviewers(request, machine):
    """With PostgreSQL they share no folder, as on two machines."""
    with postgres() if request.param == "postgresql" else nullcontext() as address:
        first = machine("first", **({"STORE_DATABASE_URL": f"postgresql://{address}"} if address else {}))
        shared = "STORE_DATABASE_URL" if address else "XDG_DATA_HOME"
        yield first, machine("second", **{shared: first.environment[shared]})


def approve(reviewer, distro, *keys):
    name = ("--reviewer", reviewer.folder.name)
    return reviewer.start(PROGRAM, "review", *keys, "--approve", "--post-comment", *name, *distro.arguments())


def queue_of(reviewer, distro):
    reviewer.run(PROGRAM, "queue", *distro.arguments(), "--output", reviewer.folder / "queue.json")
    return json.loads((reviewer.folder / "queue.json").read_text())["tickets"]


def test_two_at_once(distro, reviewers):
    for key, part in zip(KEYS, PARTS, strict=True):
        distro.backportable(key, part=part)
    first, second = reviewers
    first.run(PROGRAM, "sweep", "--group", *distro.arguments())
    arrived, both = threading.Event(), threading.Event()

    def held(request):
        """Long enough for the other reviewer to make the same write, if nothing stopped them."""
        both.set() if arrived.is_set() else arrived.set()
        both.wait(20)
        return distro.server.answer(request)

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
