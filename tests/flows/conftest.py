import json

import pytest
from packageurl import PackageURL

from cve_agent.base.files import digest_of
from cve_agent.services.store.store import TicketStore
from tests.support.distribution import cve_of
from tests.support.models import API_KEY, FakeGemini, answer


@pytest.fixture
def sweep(agent, distro):
    """Sweeps the distro. The report gains `by_key`, and `log` for what went to stderr."""

    def swept(*flags, exit_code=0):
        done = agent("sweep", *distro.arguments(), *flags)
        assert done.exit_code == exit_code, done.stderr
        report = json.loads(done.stdout)
        return report | {"by_key": {item["ticket"]: item for item in report["tickets"]}, "log": done.stderr}

    return swept


@pytest.fixture
def run(agent, distro):
    """Runs one ticket of the distro, and returns its result."""

    def ran(key, *flags, exit_code=0):
        done = agent("run", key, *distro.arguments(), *flags)
        assert done.exit_code == exit_code, done.stderr
        return json.loads(done.stdout)

    return ran


@pytest.fixture
def store(agent, distro):
    """The store that the distribution's runs use."""
    opened = TicketStore(digest_of(distro.jira.config["url"]), None)
    yield opened
    opened.database.close()


@pytest.fixture
def model(distro, server, monkeypatch):
    fake = FakeGemini(server, answer("needs_human"))
    distro.config["model"] = fake.config | {"input_price": 1, "output_price": 10}
    monkeypatch.setenv("GOOGLE_API_KEY", API_KEY)
    return fake


@pytest.fixture
def deployed(history):
    """Registers `run` and `publish`, and gives what the UI's Retry does to a run of either."""
    from prefect.client.orchestration import get_client
    from prefect.flow_engine import run_flow

    from deployments.catalog import deployments
    from flows.publish import publish
    from flows.run import run

    flows = {
        item.apply(): {"run": run, "publish": publish}[item.name]
        for item in deployments({})
        if item.name in ("run", "publish")
    }

    def retry(run_id):
        for state in ({"type": "SCHEDULED", "name": "AwaitingRetry"}, {"type": "PENDING"}):
            history.post(f"/flow_runs/{run_id}/set_state", state=state, force=True)
        with get_client(sync_client=True) as client:
            again = client.read_flow_run(run_id)
        run_flow(flows[again.deployment_id], flow_run=again, return_type="state")
        return history.flow_run(run_id)["state_type"]

    yield retry
    for deployment in flows:
        history.api.delete(f"/deployments/{deployment}")


@pytest.fixture
def review(agent, distro):
    """Reviews as Ada. Returns the outcomes by key."""

    def reviewed(*arguments, exit_code=0):
        done = agent("review", *arguments, "--reviewer", "Ada", *distro.arguments())
        assert done.exit_code == exit_code, done.stderr
        return {item["ticket"]: item for item in json.loads(done.stdout)["tickets"]}

    return reviewed


@pytest.fixture
def queue(agent, distro):
    """The open tickets by key, in the queue's order."""

    def listed(*flags):
        done = agent("queue", *distro.arguments(), *flags)
        assert done.exit_code == 0, done.stderr
        return {item["ticket"]: item for item in json.loads(done.stdout)["tickets"]}

    return listed


@pytest.fixture
def stated(agent, distro):
    """The status that `vex --all` gives each ticket's CVE, by version and release."""

    def statuses(key):
        done = agent("vex", "--all", *distro.arguments())
        statements = json.loads(done.stdout)["statements"] if done.exit_code == 0 else []
        return {
            PackageURL.from_string(each["products"][0]["@id"]).version: each["status"]
            for each in statements
            if each["vulnerability"]["name"] == cve_of(key)
        }

    return statuses
