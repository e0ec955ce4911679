"""docs/operations.md's set-up for several machines: PostgreSQL, API authentication, prefect.yaml, workers."""

import threading

import pytest

from tasks.limits import TICKETS
from tests.support.distribution import PARTS
from tests.support.history import History
from tests.support.postgres import free_port, postgres
from tests.support.timing import eventually

LIMIT, AUTH = 3, "operator:an-invented-password"


@pytest.fixture
def address():
    with postgres() as address:
        yield address


class Crowd:
    """Holds every patch download until it is released."""

    def __init__(self, server):
        self.server, self.patches, self.released = server, set(), threading.Event()

    def __call__(self, request):
        self.patches.add(request.path)
        self.released.wait(600)
        return self.server.answer(request)


def tickets_begun(history, sweep):
    return {run["name"] for run in history.children(sweep) if run["state_type"] == "RUNNING"}


def test_two_workers_run_two_sweeps_at_once(address, distro, machine, answers, monkeypatch):
    keys = []
    for package in ("libquill", "inkwell"):
        for part in PARTS:
            keys.append(f"HUM-{len(keys) + 1}")
            distro.backportable(keys[-1], package, part)
    distro.config["limits"] = {"tickets": LIMIT}
    # A download that is held may time out.
    distro.config["retry"]["attempts"] = 10
    crowd = Crowd(distro.server)
    distro.server.fail(r"\.patch$", *[crowd] * 100)

    port = free_port()
    api = f"http://127.0.0.1:{port}/api"
    database = f"postgresql+asyncpg://{address}"
    server = machine(
        "server", PREFECT_SERVER_DATABASE_CONNECTION_URL=database, PREFECT_SERVER_API_AUTH_STRING=AUTH
    )
    server.start("prefect", "server", "start", "--port", port, "--no-ui")
    eventually(lambda: answers(f"{api}/health"))
    assert answers(f"{api}/admin/version").status_code == 401
    history = History(api)
    history.api.auth = tuple(AUTH.split(":"))

    shared = {
        "PREFECT_API_URL": api,
        "PREFECT_API_AUTH_STRING": AUTH,
        "PREFECT_WORKER_QUERY_SECONDS": "2",
    }
    store = f"postgresql://{address}"
    operator = machine("operator", **shared, STORE_DATABASE_URL=store, CVE_AGENT_CONFIG=distro.arguments()[1])
    operator.run("hummingbird-cve-agent", "register", *distro.arguments())
    operator.run("prefect", "work-pool", "create", "cve-agent", "--type", "process")
    operator.run("prefect", "--no-prompt", "deploy", "--all")
    for deployment in history.all("deployments"):
        if deployment["schedules"]:
            history.api.post(f"/deployments/{deployment['id']}/pause_deployment").raise_for_status()

    # The workers have no secret of their own, and take one run each.
    for name in distro.environment:
        monkeypatch.delenv(name)
    workers = [machine(name, **shared) for name in ("first", "second")]
    for worker in workers:
        worker.start("prefect", "worker", "start", "--pool", "cve-agent", "--limit", 1)
    eventually(lambda: len(history.post("/work_pools/cve-agent/workers/filter")) == 2)
    sweeps = [history.start("sweep/sweep", post_comment=True, submit_mr=True) for _ in workers]

    # Each sweep alone has begun more tickets than the limit lets through.
    eventually(lambda: all(len(tickets_begun(history, sweep)) > LIMIT for sweep in sweeps))
    eventually(lambda: len(crowd.patches) >= LIMIT)
    slots = history.get(f"/v2/concurrency_limits/{TICKETS}")
    assert (len(crowd.patches), slots["active_slots"], slots["limit"]) == (LIMIT,) * 3
    crowd.released.set()

    assert [history.end_of(sweep, 600) for sweep in sweeps] == ["COMPLETED"] * 2
    first, second = map(history.flow_run, sweeps)
    assert first["start_time"] < second["end_time"] and second["start_time"] < first["end_time"]
    assert all("tickets in the queue" in worker.output() for worker in workers)
    assert [distro.writes(key) for key in keys] == [(1, 1, 1)] * len(keys)
    assert history.slots_in_use() == 0
    assert not [path for worker in workers for path in worker.folder.rglob("store.sqlite")]
    assert "planted-" not in history.everything() + "".join(worker.output() for worker in workers)
