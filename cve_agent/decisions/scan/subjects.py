"""Which entries of an advisory are about one copy of a component."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cve_agent.base.component import OSV_ECOSYSTEMS, Component
from cve_agent.base.versions import numbers
from cve_agent.package.components.manifests import Declared
from cve_agent.package.components.vendoring import folder_of
from cve_agent.services.feeds.advisory import Advisory, Affected

Relation = Literal["same", "package", "alias", "namesake"]
"""The entry names the copy, one of its Go packages, its project by another path, or only a like name."""
_GOPKG = "gopkg.in/"


@dataclass(frozen=True)
class Listing:
    advisory: Advisory
    affected: Affected
    component: Component
    """As the advisory names it."""
    relation: Relation

    @property
    def is_own(self) -> bool:
        return self.relation in ("same", "package")

    @property
    def database(self) -> str:
        return self.advisory.id.partition("-")[0]


def subjects(copy: Declared) -> list[Component]:
    """The names under which an advisory may list the copy. Its own comes first."""
    own = copy.component
    if own.ecosystem != "Go":
        return [own]
    project, major = own.repository_path, _major(copy)
    names = [own.name, project, *([f"{project}/v{major}"] if major and major > 1 else [])]
    if major is not None and (found := re.fullmatch(r"github\.com/([\w-]+)/([\w.-]+)", project)):
        owner = "" if found[1] == f"go-{found[2]}" else f"{found[1]}/"
        names.append(f"gopkg.in/{owner}{found[2]}.v{major}")
    return [Component(name, "Go") for name in dict.fromkeys(names)]


def index_keys(affected: Affected) -> list[str]:
    """An entry can concern a copy only if one of these is among the copy's `lookup_keys`."""
    named = _named(affected)
    return [_key(named)] if named else []


def lookup_keys(copy: Declared) -> list[str]:
    packages = (Component(f"{copy.component.name}/{each}", "Go") for each in copy.packages or () if each)
    return list(dict.fromkeys(map(_key, (copy.component, *packages))))


def listings(copy: Declared, advisories: Sequence[Advisory]) -> list[Listing]:
    """From the records of one vulnerability. Other names count only where none gives the copy's own."""
    entries = [(each, affected, _named(affected)) for each in advisories for affected in each.affected]
    names = [named for _, _, named in entries if named]
    found = [
        Listing(advisory, affected, named, relation)
        for advisory, affected, named in entries
        if named and (relation := _relation(copy, affected, named, names))
    ]
    return [each for each in found if each.is_own] or found


def _named(affected: Affected) -> Component | None:
    """None for a distribution's package, whose versions are not upstream's."""
    if not affected.product:
        return None
    if affected.ecosystem is None:
        return Component.parse(affected.product)
    is_upstream = affected.ecosystem in (*OSV_ECOSYSTEMS.values(), "CPAN")
    return Component(affected.product, affected.ecosystem) if is_upstream else None


def _key(component: Component) -> str:
    return re.sub(r"[-_.:]+", "-", component.repository_path.lower())


def _major(copy: Declared) -> int | None:
    """A module with no major version in its path has one in its version: v3.2.0+incompatible."""
    major = copy.component.go_major
    return copy.major if major is None and copy.version else major


def _relation(
    copy: Declared, affected: Affected, named: Component, names: Sequence[Component]
) -> Relation | None:
    own = copy.component
    if own.key == named.key:
        return "same"
    if not own.ecosystem == named.ecosystem == "Go":
        is_placed = any(each.ecosystem not in (None, own.ecosystem) and each.is_same(named) for each in names)
        return "namesake" if own.is_same(named) and not (own.ecosystem and is_placed) else None
    if folder_of(named.name, own.name) in (copy.packages or ()):
        return "package"
    if named.repository_path.lower() != own.repository_path.lower():
        return None
    if named.go_major is not None:
        return "alias" if named.go_major == _major(copy) else None
    bounds = (end for span in affected.ranges for end in (span.bounds.lower, span.bounds.upper) if end)
    if any(numbers(bound)[:1] == (_major(copy),) for bound in bounds):
        return "alias"
    # gopkg.in serves the repository's own tags. An advisory that lists such paths lists all that it means.
    siblings = (each for each in names if each.name.startswith(_GOPKG) and _key(each) == _key(own))
    return "alias" if own.name.startswith(_GOPKG) and not any(siblings) else None
