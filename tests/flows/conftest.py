import json

import pytest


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
