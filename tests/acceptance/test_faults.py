"""Processes that die at the worst moments."""

import threading
from pathlib import Path

import psutil

from tests.support.server import DROP
from tests.support.timing import eventually

BOTH = ("--post-comment", "--submit-mr")


def test_kills_around_the_writes(distro, serve, machine):
    keys = [f"HUM-{number}" for number in range(1, 7)]
    for number, key in enumerate(keys):
        distro.backportable(key, package=f"lib{'abcdef'[number]}quill")
    distro.config["limits"] = {"tickets": 6}
    distro.config["jira"] = distro.jira.config | {"timeout": 10}
    host, history = serve()
    client = machine(
        "client",
        PREFECT_API_AUTH_STRING=host.password,
        PREFECT_API_URL=f"{host.url}/api",
    )

    def killed(pattern, *command, lands):
        def kill(request):
            if lands:
                distro.server.answer(request)
            process.kill()
            return DROP

        distro.server.fail(pattern, kill, method="GET" if "lookaside" in pattern else "POST")
        process = client.start("hummingbird-cve-agent", *command, *BOTH, *distro.arguments())
        assert process.wait() == -9

    killed("/lookaside/libaquill", "sweep", "--workers", 1, lands=False)
    assert client.sandboxes()
    killed("/work-items/", "run", "HUM-2", lands=False)
    killed("/work-items/", "run", "HUM-3", lands=True)
    killed("HUM-4/comment", "run", "HUM-4", lands=True)
    killed("HUM-5/attachments", "run", "HUM-5", lands=True)
    assert [distro.writes(key) for key in keys[:5]] == [(0, 0, 0), (0, 0, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1)]
    dead = history.all("flow_runs")
    assert len(dead) == 6

    swept = threading.Event()

    def lands_and_times_out(request):
        distro.server.answer(request)
        swept.wait(600)
        return DROP

    distro.server.fail("HUM-6/comment", lands_and_times_out, method="POST")
    client.run("hummingbird-cve-agent", "sweep", *BOTH, *distro.arguments())
    swept.set()

    assert [distro.writes(key) for key in keys] == [(1, 1, 1)] * 6
    assert [history.end_of(run["id"]) for run in dead] == ["CRASHED"] * 6
    eventually(lambda: history.slots_in_use() == 0)
    assert client.sandboxes() == []
    (store,) = Path(client.environment["XDG_DATA_HOME"]).rglob("store.sqlite")
    stored = store.read_text("latin-1")
    assert "HUM-1" in stored and "planted-" not in history.everything() + client.output() + stored


def test_a_served_sweep_that_is_killed_takes_its_ticket_runs_with_it(distro, serve):
    distro.backportable("HUM-1")
    reached, killed = threading.Event(), threading.Event()
    distro.server.fail("/lookaside/", lambda _: (reached.set(), killed.wait(240), DROP)[-1])
    host, history = serve()
    sweep = history.start("sweep/sweep")
    assert reached.wait(240)

    children = psutil.Process(host.started[0].pid).children()
    (process,) = (child for child in children if "prefect.engine" in child.cmdline())
    assert not [value for value in process.environ().values() if "planted-" in value]
    process.kill()
    killed.set()

    assert history.end_of(sweep) == "CRASHED"
    (child,) = history.children(sweep)
    assert history.end_of(child["id"]) == "CRASHED"
    # The watch on heartbeats would end it too, but later and in other words.
    assert history.flow_run(child["id"])["state"]["message"] == "Its sweep run ended."
