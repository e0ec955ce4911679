"""The steps that remember what reviewers are shown, and what was submitted of it."""

from collections.abc import Mapping
from functools import partial

from prefect import task

from blocks.services import current_services
from cve_agent.decisions.remedy import closing_release
from cve_agent.decisions.reviews import evidence_id, stamp
from cve_agent.decisions.streams import Lane
from cve_agent.reporting.batch import Batch
from cve_agent.reporting.vex.history import with_finding
from cve_agent.reporting.work_item import change_digest
from cve_agent.services.store.rows import GroupChange, Submitted
from tasks.policy import step
from tasks.writes import Loaded


@task(**step("store-group"))
def store_group(lane: Lane, batch: Batch, members: Mapping[str, Loaded]) -> None:
    """The store's other results are each made alone."""
    store = current_services().store
    own = {key: members[key] for key in batch.results if key in members}
    stamps = {key: stamp(member.stored, store.reviews(key)) for key, member in own.items()}
    results = {key: batch.results[key] for key in own}
    store.keep_group_change(
        lane.key, GroupChange(results=results, stamps=stamps, package_state=batch.package_state)
    )
    for key, member in own.items():
        release = closing_release(results[key], member.fix_digest)
        store.keep_state(key, group=lane.key, **({"fixed_release": release} if release else {}))
        if results[key].is_prepared:
            finding = member.stored.model_copy(update={"result": results[key].revised(review=None)})
            store.update_history(key, partial(with_finding, finding=finding))


@task(**step("store-submission"))
def store_submission(batch: Batch) -> None:
    assert batch.branch
    store, change = current_services().store, change_digest(batch.prepared)
    keys = tuple(key for key, result in batch.results.items() if result.is_prepared)
    for key in keys:
        if stored := store.result(key):
            submitted = Submitted(
                branch=batch.branch, change=change, evidence=evidence_id(stored), tickets=keys
            )
            store.keep_state(key, submitted=submitted)
