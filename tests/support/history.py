"""What a Prefect server has recorded, read through its API as the UI reads it."""

import json
import os

import httpx

from tests.support.timing import eventually

_PAGE = 200


class History:
    def __init__(self, api, password=None):
        """Without a password it logs in as this process does."""
        password = password or os.environ.get("PREFECT_API_AUTH_STRING")
        self.api = httpx.Client(base_url=api, timeout=60, auth=password and tuple(password.split(":", 1)))

    def get(self, path):
        return self.api.get(path).raise_for_status().json()

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def all(self, kind, **filters):
        found = []
        while page := self.post(f"/{kind}/filter", **filters, offset=len(found), limit=_PAGE):
            found += page
        return found

    def flow_run(self, run_id):
        return self.get(f"/flow_runs/{run_id}")

    def children(self, run_id):
        return self.all("flow_runs", flow_runs={"parent_flow_run_id": {"any_": [run_id]}})

    def tasks(self, run_id):
        return self.all("task_runs", task_runs={"flow_run_id": {"any_": [run_id]}})

    def artifacts(self, run_id):
        return self.all("artifacts", artifacts={"flow_run_id": {"any_": [run_id]}})

    def logs(self, run_id):
        return [log["message"] for log in self.all("logs", logs={"flow_run_id": {"any_": [run_id]}})]

    def slots_in_use(self):
        return sum(limit["active_slots"] for limit in self.all("v2/concurrency_limits"))

    def start(self, deployment, **parameters):
        found = self.get(f"/deployments/name/{deployment}")
        return self.post(f"/deployments/{found['id']}/create_flow_run", parameters=parameters)["id"]

    def end_of(self, run_id, seconds=400):
        """The type of the run's final state."""
        ends = {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"}
        return eventually(lambda: {self.flow_run(run_id)["state_type"]} & ends, seconds).pop()

    def everything(self):
        """All that the UI can show, as one text."""
        kinds = ("flow_runs", "task_runs", "logs", "artifacts", "deployments", "variables", "block_documents")
        return json.dumps([self.all(kind) for kind in kinds])
