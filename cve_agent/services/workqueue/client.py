"""workqueue-service as the sink of work items."""

from typing import Any

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.base.http import Http
from cve_agent.services.workqueue.item import WorkItem
from cve_agent.services.workqueue.settings import WorkqueueSettings


class Workqueue:
    is_local = False

    def __init__(self, settings: WorkqueueSettings, token: str | None) -> None:
        if not settings.url or not token:
            raise InputError("submitting a change needs WORKQUEUE_SERVICE_URL and WORKQUEUE_SERVICE_TOKEN")
        self._url = settings.url
        self._http = Http(
            headers={"Authorization": f"Bearer {token}"}, timeout=settings.timeout, fixed_deadline=True
        )

    def submit(self, item: WorkItem) -> bool:
        response = self._http.request("POST", f"{self._url}/api/work-items/mr", json=item.model_dump())
        answer = response.json()
        if not isinstance(answer, dict) or "id" not in answer:
            raise CollectionError("workqueue-service answered without a work item's id")
        return response.status == 201

    def holds(self, item: WorkItem) -> None:
        return None

    def whoami(self) -> Any:
        return self._http.get(f"{self._url}/api/whoami").json()
