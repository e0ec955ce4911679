"""Where work items go, and the workspace's form of it."""

from pathlib import Path
from typing import Protocol

from cve_agent.base.files import digest_of
from cve_agent.services.tickets.folder import write_out
from cve_agent.services.workqueue.item import WorkItem


class MergeRequestSink(Protocol):
    is_local: bool
    """It is on this machine, so repeating an item costs nothing."""

    def submit(self, item: WorkItem) -> bool:
        """True if the item is new, False if its idempotency key was known. Safe to repeat."""
        ...

    def holds(self, item: WorkItem) -> bool | None:
        """Whether the item was submitted; None if the sink cannot be asked."""
        ...


class FolderSink:
    is_local = True

    def __init__(self, root: Path) -> None:
        self._folder = root / "out/work-items"

    def submit(self, item: WorkItem) -> bool:
        if self.holds(item):
            return False
        write_out(self._path(item), f"{item.model_dump_json(indent=2)}\n".encode())
        return True

    def holds(self, item: WorkItem) -> bool:
        return self._path(item).exists()

    def _path(self, item: WorkItem) -> Path:
        return (
            self._folder
            / f"{item.source_branch.rpartition('/')[2]}-{digest_of(item.idempotency_key)[:12]}.json"
        )
