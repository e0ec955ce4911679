"""workqueue-service: work items by idempotency key."""

from tests.support.server import Reply

TOKEN = "planted-workqueue-token"
_REQUIRED = {
    "package",
    "project",
    "target_branch",
    "source_branch",
    "idempotency_key",
    "file_actions",
    "mr_title",
}


class Workqueue:
    def __init__(self, server):
        self.items = {}
        self.environment = {"WORKQUEUE_SERVICE_URL": f"{server.url}/queue", "WORKQUEUE_SERVICE_TOKEN": TOKEN}
        server.route("POST", "/queue/api/work-items/mr", self._submit)
        server.route(
            "GET", "/queue/api/whoami", lambda request: _refusal(request) or Reply(200, {"name": "agent"})
        )

    def of(self, key):
        return [item for item in self.items.values() if key in item["tickets"]]

    def _submit(self, request):
        item = request.json()
        if refusal := _refusal(request):
            return refusal
        if not set(item) >= _REQUIRED:
            return Reply(422, {"detail": "a field is missing"})
        is_new = self.items.setdefault(item["idempotency_key"], item) is item
        return Reply(201 if is_new else 200, {"id": list(self.items).index(item["idempotency_key"])})


def _refusal(request):
    return (
        None if request.headers["Authorization"] == f"Bearer {TOKEN}" else Reply(401, {"detail": "bad token"})
    )
