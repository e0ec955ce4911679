"""Changes a package in place as `write` does, in one commit on a new branch of its checkout."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from functools import partial

from dulwich.object_store import MemoryObjectStore
from dulwich.objects import ObjectID

from cve_agent.package.spec.changelog import undated
from cve_agent.remedies.backport.write import Write, change_in_place, signals_held, writing
from cve_agent.result import FileAction, InvestigationResult
from cve_agent.services.branches import refs
from cve_agent.services.branches.commit import Edit, edits_for, identity, make_commit, tree_with
from cve_agent.services.branches.repository import Refused, Repository, open_repository
from cve_agent.services.branches.work_tree import Switch, WorkTree
from cve_agent.services.packaging.checkout import PackageCheckout

_log = logging.getLogger(__name__)
_MAX_CVES_IN_NAME = 3


def prepare_and_commit(
    read: Callable[[], PackageCheckout],
    prepare: Callable[[PackageCheckout], InvestigationResult],
    author: str,
) -> tuple[InvestigationResult, str | None]:
    """The result, and the branch if it has a change. Only for the main thread.

    Raises InputError, before `prepare` is called, for a checkout that cannot take a commit.
    """
    identity(author)
    with writing(read()) as journal, open_repository(journal.root) as repository:
        work_tree = WorkTree(repository)
        with repository.turn(), signals_held():
            work_tree.resume()

        def checked(current: PackageCheckout) -> InvestigationResult:
            with repository.turn():
                work_tree.require_clean(current)
            return prepare(current)

        def commit(result: InvestigationResult, write: Write) -> tuple[InvestigationResult, str | None]:
            if not result.file_actions:
                return result, None
            with repository.turn():
                work_tree.require_clean(read(), [action.file_path for action in result.file_actions])
                with signals_held():
                    switch, actions = _switch_for(repository, result, author)
                    work_tree.switch(switch, partial(write, actions))
                    _log.info(
                        "the checkout is now on the branch %s, at %s", switch.branch, switch.commit[:12]
                    )
            return result.revised(file_actions=actions), switch.branch

        return change_in_place(journal, read, checked, commit)


def _switch_for(
    repository: Repository, result: InvestigationResult, author: str
) -> tuple[Switch, list[FileAction]]:
    """A new commit, or the one that an earlier run made, with the files that the work tree is to get."""
    assert result.commit_message
    current, base = refs.head(repository)
    branch = _branch_name(current or base.decode()[:12], result)
    # The branch is merged or checked out, so this is a further fix for the same CVE.
    while (commit := refs.tip(repository, refs.ref_of(branch))) == base:
        branch += "-2"
    refs.require_unused(repository, branch)
    actions = result.file_actions
    edits = edits_for(repository, base, actions)
    if commit is None:
        commit = make_commit(repository, base, edits, result.commit_message, author)
    elif earlier := _as_committed(repository, base, commit, actions, edits):
        _log.info("the branch %s has this change already", branch)
        actions = earlier
    else:
        raise Refused(
            f"the branch {branch} exists, with another change or from another commit; switch to it, or"
            " rename or delete it to commit this one"
        )
    return Switch(branch, commit.decode(), [os.fsdecode(edit.path) for edit in edits], author), actions


def _branch_name(start: str, result: InvestigationResult) -> str:
    """It names where it started, because one CVE is fixed on several maintained branches."""
    if start.startswith(refs.COMMIT_PREFIX):
        start = start.removeprefix(refs.COMMIT_PREFIX).rsplit("/", 1)[0]
    cves = sorted(result.cves)
    if len(cves) > _MAX_CVES_IN_NAME:
        cves = [cves[0], f"and-{len(cves) - 1}-more"]
    names = [result.package or "package", *([result.update.new_version] if result.update else [])]
    words = [re.sub(r"[^\w+-]", "_", name)[:100] for name in names]
    return f"{refs.COMMIT_PREFIX}{start}/{'-'.join([*words, *cves])}"


def _as_committed(
    repository: Repository,
    base: ObjectID,
    commit: ObjectID,
    actions: Sequence[FileAction],
    edits: Sequence[Edit],
) -> list[FileAction] | None:
    """The actions with the commit's changelog date, if it is this very change on this base."""
    committed, dated = [], []
    for action, edit in zip(actions, edits, strict=True):
        file = repository.find(commit, edit.path)
        if (file and file.mode) != (edit.file and edit.file.mode):
            return None
        data = repository.content(file) if file else b""
        if data != edit.data and not (
            action.file_path.endswith(".spec") and undated(data) == undated(edit.data)
        ):
            return None
        if data != edit.data:
            is_converted = action.data != edit.data
            action = FileAction.of(
                action.action, action.file_path, data.replace(b"\n", b"\r\n") if is_converted else data
            )
        committed.append(Edit(edit.path, file))
        dated.append(action)
    made = repository.commit(commit)
    is_same = made.parents == [base] and made.tree == tree_with(
        repository, base, committed, MemoryObjectStore()
    )
    return dated if is_same else None
