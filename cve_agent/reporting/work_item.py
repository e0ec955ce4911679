"""The work item that asks workqueue-service for a draft merge request."""

from collections.abc import Iterable, Sequence

from cve_agent.base.files import digest_of
from cve_agent.package.spec.changelog import undated
from cve_agent.package.spec.settings import ProfileName
from cve_agent.reporting.description import cves_of, describe
from cve_agent.result import FileAction, InvestigationResult, UpdateReport
from cve_agent.services.store.rows import GroupBranch
from cve_agent.services.workqueue.item import BRANCH_PREFIX, WorkItem
from cve_agent.services.workqueue.settings import WorkqueueSettings

_MAX_TITLE = 250
_LEFT_BEHIND = "in the package's previous merge request, which conflicts with this one if it is still open."


def work_item(
    results: Sequence[InvestigationResult],
    settings: WorkqueueSettings,
    *,
    group: GroupBranch | None = None,
    siblings: Sequence[str] = (),
    left_out: Sequence[str] = (),
    profile: ProfileName = "hummingbird",
) -> WorkItem:
    """The item for results that share one prepared change to one package.

    `siblings` are the package's other open tickets; `left_out` has a line for each that a group omits.
    """
    first = next(result for result in results if result.file_actions)
    assert first.package and first.commit_message
    tickets = list(dict.fromkeys(result.ticket for result in results if result.ticket))
    # The branch is stable and the key is not, so a changed patch updates the MR and a repeat adds nothing.
    branch = group_name(first.package, group) if group else tickets[0]
    content = digest_of(_files(first), branch)
    if group and group.left_behind:
        left_out = [*left_out, f"{', '.join(group.left_behind)}: {_LEFT_BEHIND}"]
    return WorkItem(
        package=first.package,
        project=settings.project,
        target_branch=settings.target_branch,
        change_kind=settings.change_kind,
        source_branch=BRANCH_PREFIX + branch,
        idempotency_key=f"cve-agent/{'+'.join(tickets)}/{content}",
        commit_message=first.commit_message,
        mr_title=_title(tickets, first.package, cves_of(results), first.update),
        mr_description=describe(results, profile, siblings, left_out),
        file_actions=first.file_actions,
        tickets=tickets,
        stream=first.stream,
    )


def group_name(package: str, group: GroupBranch) -> str:
    """The branch's name, after the common prefix."""
    return "-".join(filter(None, ("package", package.replace(".", "_"), group.series, str(group.number))))


def numbered(item: WorkItem, number: int) -> WorkItem:
    """A branch that goes back to earlier files needs a new key, or the service would skip the item."""
    key = item.idempotency_key if number == 1 else f"{item.idempotency_key}/{number}"
    return item.model_copy(update={"idempotency_key": key})


def change_digest(results: Iterable[InvestigationResult]) -> str:
    """Of the one change that the results share, and the tickets that it is for."""
    prepared = [result for result in results if result.is_prepared]
    holder = next(result for result in prepared if result.file_actions)
    return digest_of(_files(holder), sorted(result.ticket or "" for result in prepared))


def _title(tickets: list[str], package: str, cves: list[str], update: UpdateReport | None) -> str:
    what = f"update to {update.new_version}, fix" if update else "fix"
    waiting = " (waits for a source upload)" if update and update.uploads else ""
    title = f"{', '.join(tickets)}: {package}: {what} {', '.join(cves)}{waiting}"
    if len(title) <= _MAX_TITLE:
        return title
    return f"{tickets[0]} and {len(tickets) - 1} more: {package}: {what} {len(cves)} CVEs{waiting}"


def _files(result: InvestigationResult) -> list[dict[str, str]]:
    """Without the date of the changelog entry that the change adds, which is the day it was prepared."""
    diff = (result.report and result.report.diff) or ""
    files = []
    for action in result.file_actions:
        if action.file_path.endswith(".spec"):
            bare = undated(action.data)
            lines = zip(action.data.split(b"\n"), bare.split(b"\n"), strict=True)
            if any(f"\n+{line.decode(errors='replace')}\n" in diff for line, other in lines if line != other):
                action = FileAction.of(action.action, action.file_path, bare)
        files.append(action.model_dump())
    return files
