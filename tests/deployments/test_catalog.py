"""prefect.yaml is written by hand, and must go on declaring what `serve` serves."""

from pathlib import Path

import yaml
from prefect.flows import load_flow_from_entrypoint

from deployments.catalog import deployments
from deployments.connection import HEARTBEAT_SECONDS

DECLARED = yaml.safe_load((Path(__file__).parents[2] / "prefect.yaml").read_text())["deployments"]


def test_both_declare_the_same_deployments():
    served = [
        (item.name, item.entrypoint, item.tags, [entry.schedule.cron for entry in item.schedules or []])
        for item in deployments({})
    ]
    assert served == [
        (
            item["name"],
            item["entrypoint"],
            item["tags"],
            [entry["cron"] for entry in item.get("schedules", [])],
        )
        for item in DECLARED
    ]


def test_declared_runs_write_nothing_never_overlap_and_send_heartbeats():
    for item in DECLARED:
        known = load_flow_from_entrypoint(item["entrypoint"]).parameters.properties
        assert set(item["parameters"]) <= set(known)
        assert not item["parameters"].get("post_comment") and not item["parameters"].get("submit_mr")
        assert ("schedules" in item) == (item.get("concurrency_limit", {}).get("limit") == 1)
        environment = item["work_pool"]["job_variables"]["env"]
        assert environment["PREFECT_FLOWS_HEARTBEAT_FREQUENCY"] == str(HEARTBEAT_SECONDS)
