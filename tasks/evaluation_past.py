"""The services that a ticket under evaluation is given: nothing that writes, and with --replay the past."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

from blocks.services import Services
from cve_agent.base.scratch import scratch_dir
from cve_agent.reporting.evaluation.rewind import Rewound
from cve_agent.reporting.evaluation.score import Age, Fact
from cve_agent.services.builds.as_of import StoreAsOf, can_be_placed
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.packaging.history import RemoteHistory, WorkspaceHistory
from cve_agent.services.packaging.interface import PackagingRepository
from cve_agent.services.tickets.embargo import EmbargoRule
from cve_agent.services.tickets.ticket_file import read_ticket_file

History = RemoteHistory | WorkspaceHistory
_WITHHELD = frozenset({"tickets", "ticket_writer", "merge_requests", "store", "_jira"})


def history_of(services: Services) -> History:
    settings = services.settings.packaging
    return WorkspaceHistory(services.workspace, settings) if services.workspace else RemoteHistory(settings)


def with_keys_from_git(past: Rewound, history: History | None, embargo: EmbargoRule) -> Rewound:
    """What the changelog does not date, a version of the ticket's file from before the cutoff may."""
    key = past.ticket.key
    if not (past.undated_keys and isinstance(history, WorkspaceHistory)):
        return past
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
        _ = today.builds, today.packaging, today.forges, today.discovery, today.model
        vars(self).update(
            {name: value for name, value in vars(today).copy().items() if name not in _WITHHELD}
        )
        self._require_public = today.require_public
        self.facts: dict[Fact, Age] = dict.fromkeys(("srpm", "sbom", "packaging"), "current")
        self.notes: list[str] = []

    def require_public(self, key: str) -> None:
        self._require_public(key)

    def __getattribute__(self, name: str) -> object:
        if name in _WITHHELD:
            raise AttributeError(f"an evaluation has no {name}")
        return super().__getattribute__(name)

    def go_back(self, history: History, cutoff: datetime, package: str, resources: ExitStack) -> None:
        """Replace each package fact with its state at the cutoff, where that is on record."""
        past: PackagingRepository | None
        if isinstance(history, RemoteHistory):
            past = history.before(cutoff, package)
            store = StoreAsOf(self.builds, cutoff, package)
        else:
            assert self.workspace
            past = history.before(cutoff, package, resources)
            # Without builds.yaml the spec's NVR counts as built, and that must be the spec of the time.
            today = FolderStore(self.workspace, self.spec_nvr)
            store = StoreAsOf(today, cutoff, package, cache(partial(history.file_before, cutoff)))
        is_listed = not self.workspace or (self.workspace / "builds.yaml").exists()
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
