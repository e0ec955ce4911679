"""What is left of runs and edits when `serve` is stopped and started again."""

import signal
import threading
from contextlib import suppress

import psutil
import pytest

from tests.support.account import running
from tests.support.server import DROP
from tests.support.timing import eventually


def stop(host, number):
    process = host.started[-1]
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    process.wait(240)
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    eventually(lambda: not running(children))


@pytest.mark.parametrize(("number", "ending"), [(signal.SIGTERM, "CANCELLED"), (signal.SIGKILL, "CRASHED")])
def test_a_sweep_that_was_cut_short_does_not_hold_up_the_next(distro, serve, number, ending):
    distro.backportable("HUM-1")
    reached, over = threading.Event(), threading.Event()
    distro.server.fail("/lookaside/", lambda _: (reached.set(), over.wait(240), DROP)[-1])
    host, history = serve()
    sweep = history.start("sweep/sweep-scheduled")
    assert reached.wait(240)
    stop(host, number)
    over.set()

    _, history = serve(host)

    assert [run["state_type"] for run in (history.flow_run(sweep), *history.children(sweep))] == [ending] * 2
    assert history.end_of(history.start("sweep/sweep-scheduled", limit=0)) == "COMPLETED"


def test_edits_outlast_a_restart_with_the_same_arguments(distro, serve, tmp_path):
    def saved():
        deployment = history.get("/deployments/name/sweep/sweep-scheduled")
        return deployment["parameters"], deployment["schedules"][0]["active"]

    host, history = serve()
    (other := tmp_path / "other.yaml").write_text("retry: {attempts: 2}\n")
    deployment = history.get("/deployments/name/sweep/sweep-scheduled")
    edited, path = (
        {"config": str(other), "blocks": None, "submit_mr": True},
        f"/deployments/{deployment['id']}",
    )
    history.api.patch(path, json={"parameters": edited}).raise_for_status()
    history.api.patch(f"{path}/schedules/{deployment['schedules'][0]['id']}", json={"active": True})
    assert history.end_of(history.start("sweep/sweep-scheduled")) == "COMPLETED"

    stop(host, signal.SIGTERM)
    _, history = serve(host)
    assert saved() == (edited | {"blocks": "default"}, True) and "are reset" not in host.output()

    stop(host, signal.SIGTERM)
    (distro.folder / "moved").mkdir()
    distro.folder /= "moved"
    _, history = serve(host)
    assert saved() == ({"config": distro.arguments()[1], "blocks": "default"}, False)
    eventually(lambda: host.output().count("are reset") == 1)
