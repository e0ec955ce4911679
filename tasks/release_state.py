"""Moves what release 0.1.0 kept in Prefect's result storage into the store.

That storage may be a block that cannot be listed, so each entry moves when its ticket or package is met.
"""

import json
from pathlib import Path
from typing import Any

from prefect.filesystems import LocalFileSystem, WritableFileSystem
from prefect.results import ResultStore, get_default_result_storage
from prefect.serializers import JSONSerializer

from blocks.services import current_services
from cve_agent.base.errors import CollectionError
from cve_agent.decisions.streams import Lane
from cve_agent.reporting.pending import stored_branch
from cve_agent.services.store.rows import GroupBranch, Submission
from cve_agent.services.workqueue.item import BRANCH_PREFIX

_MOVED = "moved to the store"


def group_branch(lane: Lane) -> GroupBranch:
    return (
        stored_branch(current_services().store, lane)
        or (_released_branch(lane.package) if lane.is_default else None)
        or GroupBranch.first(lane.stream)
    )


def keep_group_branch(lane: Lane, branch: GroupBranch) -> None:
    store = current_services().store
    is_new = store.branch(lane.key) is None
    store.keep_branch(lane.key, branch)
    if is_new and lane.stream and lane.is_default:
        # It has taken over the branch from before there were streams, which no later default may do again.
        store.forget_branch(lane.package)
    if is_new and not branch.series:
        # Neither a second store nor the release may go on with this branch, from a list that is out of date.
        _results().write(json.dumps(_MOVED), _name(f"package-{lane.package}"))


def _released_branch(package: str) -> GroupBranch | None:
    try:
        entry = _read(f"package-{package}")
        return None if entry in (None, _MOVED) else GroupBranch.model_validate(entry)
    except (OSError, ValueError):
        # Starting again would open a second merge request, which could not name the first.
        where = f"{_name(f'package-{package}')} in Prefect's result storage"
        raise CollectionError(
            f"{where} is unreadable; delete it if no grouped merge request is open"
        ) from None


def migrate_ticket(key: str) -> bool:
    """Keeps the last submission and erases the cached result. Returns whether there was an entry."""
    try:
        entry = _read(key)
    except (OSError, ValueError):
        entry = {}
    if entry is None:
        return False
    store, branch = current_services().store, BRANCH_PREFIX + key
    if entry.get("submitted") and store.submission(branch) is None:
        store.keep_submission(branch, Submission(number=1, content=entry["submitted"], is_confirmed=True))
    # Prefect's storage has no way to delete.
    _results().write("null", _name(key))
    return True


def _read(key: str) -> Any:
    results, name = _results(), _name(key)
    storage = results.result_storage
    # Prefect takes a damaged entry for a missing one.
    is_file = isinstance(storage, LocalFileSystem) and Path(storage.basepath or "", name).exists()
    return json.loads(results.read(name).result) if is_file or results.exists(name) else None


def _results() -> ResultStore:
    storage: WritableFileSystem = get_default_result_storage(_sync=True)  # type: ignore[call-arg,assignment]
    return ResultStore(result_storage=storage, serializer=JSONSerializer(), cache_result_in_memory=False)


def _name(key: str) -> str:
    return f"cve-agent-{current_services().tracker}-{key}"
