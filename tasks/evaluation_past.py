"""The services that a ticket under evaluation is given: nothing that writes, and with --replay the past."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from blocks.services import Services
from cve_agent.base.scratch import scratch_dir
from cve_agent.decisions.facts import Facts
from cve_agent.reporting.evaluation.rewind import Rewound
from cve_agent.reporting.evaluation.score import Age, Fact
from cve_agent.services.builds.as_of import StoreAsOf, can_be_placed
from cve_agent.services.packaging.history import RemoteHistory, WorkspaceHistory
from cve_agent.services.packaging.interface import PackagingRepository
from cve_agent.services.tickets.ticket_file import read_ticket_file

History = RemoteHistory | WorkspaceHistory
_WITHHELD = frozenset({"tickets", "ticket_writer", "merge_requests", "store", "_jira", "whole"})


def _history(services: Services) -> History:
    """Of the view's packaging."""
    settings, work_trees = services.settings.packaging, services.tree.work_trees
    if work_trees is None:
        return services.clients.get("remote history", settings, lambda: RemoteHistory(settings))
    return services.clients.get("history", settings, lambda: WorkspaceHistory(work_trees.root, settings))


def _workspace_history(services: Services, root: Path) -> WorkspaceHistory:
    return services.clients.get(
        "workspace", root, lambda: WorkspaceHistory(root, services.settings.packaging)
    )


def with_keys_from_git(past: Rewound, services: Services) -> Rewound:
    """What the changelog does not date, a version of the ticket's file from before the cutoff may."""
    key, embargo = past.ticket.key, services.tickets.embargo
    if not (past.undated_keys and services.workspace):
        return past
    history = _workspace_history(services, services.workspace)
    versions = (history.file_before(past.cutoff, f"tickets/{key}{suffix}") for suffix in (".yaml", ".yml"))
    if not (text := next(filter(None, versions), None)):
        return past
    with scratch_dir() as folder:
        path = folder / f"{key}-at-the-cutoff.yaml"
        path.write_bytes(text)
        then = read_ticket_file(path, key, embargo).model_dump(include=set(past.undated_keys))
    return replace(past, ticket=past.ticket.model_copy(update=then), undated_keys=[])


class Confined(Services):
    """Shares the run's clients, but for the tracker, which knows the answer, and whatever writes."""

    def __init__(self, today: Services) -> None:
        _ = today.forges, today.discovery, today.model
        vars(self).update(
            {name: value for name, value in vars(today).copy().items() if name not in _WITHHELD}
        )
        self._require_public = today.require_public
        self.facts: dict[Fact, Age] = dict.fromkeys(("srpm", "sbom", "packaging"), "current")
        self.notes: list[str] = []

    def require_public(self, key: str) -> None:
        self._require_public(key)

    def handed_back(self, key: str) -> None:
        """A person's work is not the agent's to be scored on."""

    def informed(self, facts: Facts) -> Facts:
        """Nor is a person's decision, which gives the answer away."""
        return facts

    def __getattribute__(self, name: str) -> object:
        if name in _WITHHELD:
            raise AttributeError(f"an evaluation has no {name}")
        return super().__getattribute__(name)

    def go_back(self, cutoff: datetime, package: str, resources: ExitStack) -> None:
        """Replace each package fact with its state at the cutoff, where that is on record."""
        past: PackagingRepository | None
        history = _history(self)
        if isinstance(history, RemoteHistory):
            past = history.before(cutoff, package)
        else:
            past = history.before(cutoff, package, resources)
        # Without a list of builds the spec's NVR counts as built, and that must be the spec of the time.
        store = StoreAsOf(self.tree.builds(self.spec_nvr), cutoff, package)
        if self.workspace and not self.settings.builds.names_store:
            kept = partial(_workspace_history(self, self.workspace).file_before, cutoff)
            store = replace(store, kept_sbom=cache(kept))
        is_listed = store.has_builds
        builds, sboms = store.today.builds(package) if is_listed else [], store.today.sboms(package)
        has_sbom = can_be_placed(sboms) or store.kept_sbom(sboms[-1].url) is not None
        is_pruned = bool(builds) and not store.builds(package)

        # Nothing below can fail, so a retry starts from today's state again.
        self.packaging, self.builds = past or self.packaging, store
        self._place("packaging", past is not None, "no git history of the package reaches the cutoff")
        self._place("sbom", has_sbom, "the SBOM has neither a date nor git history before the cutoff")
        if is_listed:
            self._place("srpm", can_be_placed(builds), "no build has an upload time")
        else:
            self._place("srpm", past is not None, "without builds.yaml, today's spec counts as built")
        if is_pruned:
            self.notes.append("no build from before the cutoff is still listed")

    def _place(self, fact: Fact, is_replayed: bool, otherwise: str) -> None:
        if is_replayed:
            self.facts[fact] = "replayed"
        else:
            self.notes.append(otherwise)
