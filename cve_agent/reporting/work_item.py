"""The work item that asks workqueue-service for a draft merge request."""

from collections.abc import Iterable, Sequence

from cve_agent.base.files import digest_of
from cve_agent.reporting.fences import code, fenced
from cve_agent.result import InvestigationResult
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
) -> WorkItem:
    """The item for results that share one prepared change to one package.

    `siblings` are the package's other open tickets; `left_out` has a line for each that a group omits.
    """
    first = next(result for result in results if result.file_actions)
    assert first.package and first.commit_message
    tickets = _once(result.ticket for result in results)
    cves = _once(cve for result in results for cve in result.cves)
    # The branch is stable and the key is not, so a changed patch updates the MR and a repeat adds nothing.
    branch = group_name(first.package, group) if group else tickets[0]
    content = digest_of([dict(action) for action in first.file_actions], branch)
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
        mr_title=_title(tickets, first.package, cves),
        mr_description=_description(results, siblings, left_out),
        file_actions=first.file_actions,
        tickets=tickets,
    )


def group_name(package: str, group: GroupBranch) -> str:
    """The branch's name, after the common prefix."""
    return "-".join(filter(None, ("package", package.replace(".", "_"), group.series, str(group.number))))


def numbered(item: WorkItem, number: int) -> WorkItem:
    """A branch that goes back to earlier files needs a new key, or the service would skip the item."""
    key = item.idempotency_key if number == 1 else f"{item.idempotency_key}/{number}"
    return item.model_copy(update={"idempotency_key": key})


def _title(tickets: list[str], package: str, cves: list[str]) -> str:
    title = f"{', '.join(tickets)}: {package}: fix {', '.join(cves)}"
    if len(title) <= _MAX_TITLE:
        return title
    return f"{tickets[0]} and {len(tickets) - 1} more: {package}: fix {len(cves)} CVEs"


def _description(
    results: Sequence[InvestigationResult], siblings: Sequence[str], left_out: Sequence[str]
) -> str:
    first = results[0]
    cves = _once(cve for result in results for cve in result.cves)
    built = f", last built as {code(first.built_nvr)}" if first.built_nvr else ""
    parts = ["## Scope", f"Backports the upstream fix for {', '.join(cves)} to `{first.package}`{built}."]
    if siblings:
        parts.append(
            f"**Also open for this package: {', '.join(siblings)}.** A merge request for any of them takes"
            " the same Release and patch number, so it conflicts with this one. Merge one and prepare the"
            " others again, or combine them with `sweep --group`."
        )
    if left_out:
        parts += ["**Not in this merge request:**", fenced("\n".join(left_out))]
    parts.append("## Fix")
    for result in results:
        # Outside text is fenced: GitLab would run a line such as /merge as a quick action.
        parts += [f"### {result.ticket}: {', '.join(result.cves)}", fenced("\n".join(_reasoning(result)))]
    parts += [
        "## Verification",
        "- [x] The patches apply at zero fuzz to the checksum-pinned source, after the existing patches\n"
        "- [x] The edited spec applies them\n"
        "- [ ] Konflux builds the package; nothing has been compiled yet\n"
        "- [ ] A person has reviewed the backport",
        "\n".join([*(f"Ref: {result.ticket}" for result in results), f"CVE: {', '.join(cves)}"]),
    ]
    return "\n\n".join(parts) + "\n"


def _reasoning(result: InvestigationResult) -> list[str]:
    assert result.backport
    report = result.backport
    return [
        result.summary,
        f"Decided by {result.decided_by}, with {result.confidence} confidence.",
        "",
        "Upstream commits:",
        *(f"- {commit}" for commit in report.commits),
        "",
        "Differences from upstream:",
        *(f"- {line}" for line in report.differences or ["none"]),
        "",
        "Evidence:",
        *(f"- {item.detail}" for item in result.evidence),
        *(f"- Caveat: {caveat}" for caveat in report.caveats),
    ]


def _once(names: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))
