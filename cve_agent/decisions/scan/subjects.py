"""Which entries of an advisory are about one copy of a component."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cve_agent.base.component import OSV_ECOSYSTEMS, Component
from cve_agent.base.versions import numbers
from cve_agent.package.components.manifests import Declared
from cve_agent.services.feeds.advisory import Advisory, Affected

Relation = Literal["same", "package", "alias", "namesake"]
"""The entry names the copy, one of its Go packages, its project by another path, or only a like name."""
_GOPKG = re.compile(r"gopkg\.in/(?:([\w-]+)/)?([\w.-]+?)\.v([0-9]+)(?:-unstable)?")
_MAJOR_SUFFIX = re.compile(r"(.+)/v([2-9]|[1-9][0-9]+)")


@dataclass(frozen=True)
class Listing:
    advisory: Advisory
    affected: Affected
    component: Component
    """As the advisory names it."""
    relation: Relation


def subjects(copy: Declared) -> list[Component]:
    """The names under which an advisory may list the copy. Its own comes first."""
    own = copy.component
    if own.ecosystem != "Go":
        return [own]
    project, major = _project(own.name)[0], _major(copy)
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
    return [each for each in found if each.relation in ("same", "package")] or found


def _named(affected: Affected) -> Component | None:
    """None for a distribution's package, whose versions are not upstream's."""
    if not affected.product:
        return None
    if affected.ecosystem is None:
        return Component.parse(affected.product)
    is_upstream = affected.ecosystem in (*OSV_ECOSYSTEMS.values(), "CPAN")
    return Component(affected.product, affected.ecosystem) if is_upstream else None


def _key(component: Component) -> str:
    name = _project(component.name)[0] if component.ecosystem == "Go" else component.name
    return re.sub(r"[-_.:]+", "-", name.lower())


def _project(module: str) -> tuple[str, int | None]:
    """A Go module's path without its major version, and that version."""
    if found := _GOPKG.fullmatch(module):
        return f"github.com/{found[1] or f'go-{found[2]}'}/{found[2]}", int(found[3])
    found = _MAJOR_SUFFIX.fullmatch(module)
    return (found[1], int(found[2])) if found else (module, None)


def _major(copy: Declared) -> int | None:
    """A module with no major version in its path has one in its version: v3.2.0+incompatible."""
    major = _project(copy.component.name)[1]
    return next(iter(numbers(copy.version or "")), None) if major is None else major


def _relation(
    copy: Declared, affected: Affected, named: Component, names: Sequence[Component]
) -> Relation | None:
    own = copy.component
    if own.key == named.key:
        return "same"
    if not own.ecosystem == named.ecosystem == "Go":
        is_placed = any(each.ecosystem not in (None, own.ecosystem) and each.is_same(named) for each in names)
        return "namesake" if own.is_same(named) and not (own.ecosystem and is_placed) else None
    inside = named.name.removeprefix(f"{own.name}/")
    if inside != named.name and inside in (copy.packages or ()):
        return "package"
    project, major = _project(named.name)
    if project.lower() != _project(own.name)[0].lower():
        return None
    if major is not None:
        return "alias" if major == _major(copy) else None
    bounds = (
        bound for span in affected.ranges for bound in (span.introduced, span.fixed, span.last_affected)
    )
    if any(numbers(bound)[:1] == (_major(copy),) for bound in bounds if bound):
        return "alias"
    # gopkg.in serves the repository's own tags. An advisory that lists such paths lists all that it means.
    siblings = (each for each in names if _GOPKG.fullmatch(each.name) and _key(each) == _key(own))
    return "alias" if _GOPKG.fullmatch(own.name) and not any(siblings) else None
