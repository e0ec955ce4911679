"""The next step when an update would fix the flaw: the exact version, and the file that pins it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cmp_to_key

from cve_agent.base.component import GO_STANDARD_LIBRARY, Component
from cve_agent.base.errors import Unsupported
from cve_agent.base.versions import as_rpm, compare_rpm, release_line
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared
from cve_agent.package.source.package import PackageSource
from cve_agent.services.feeds.advisory import Advisory, Affected
from cve_agent.services.feeds.dependencies import Dependency
from cve_agent.services.feeds.ranges import fixed_after

_VERSION = re.compile(r"v?([0-9]+(?:\.[0-9]+)+(?![0-9]|\.[xX*])[A-Za-z0-9.+~_-]{0,60})")
_MAX_DEPENDENCIES = 5
_GO_VENDOR_TOOLS = "go-vendor-tools.toml"


@dataclass(frozen=True)
class Pin:
    dependency: Dependency
    file: str


def vendored_pins(source: PackageSource) -> list[Pin]:
    """The releases that the package vendors, each with a file that an update must change.

    A source that cannot be prepared leaves only the spec's `bundled()` lines. Raises CollectionError.
    """
    inventory = Inventory(source)
    declared: list[Declared] = []
    with suppress(Unsupported):
        declared += inventory.bundled
        declared[:0] = inventory.locked.entries
    pins = [
        Pin(Dependency(ecosystem=ecosystem, name=each.component.name, version=each.version), each.file)
        for each in declared
        if each.version and (ecosystem := each.component.ecosystem) and each.component != GO_STANDARD_LIBRARY
    ]
    if (source.checkout.directory / _GO_VENDOR_TOOLS).is_file():
        # The vendor archive is generated, so an override there is what makes an update last.
        modules = dict.fromkeys(pin.dependency for pin in pins if pin.dependency.ecosystem == "Go")
        pins += [Pin(module, _GO_VENDOR_TOOLS) for module in modules]
    return list(dict.fromkeys(pins))


def update_advice(
    package: str,
    version: str,
    spec_name: str,
    *,
    fixed_in: Iterable[str] = (),
    component: str | None = None,
    advisories: Sequence[Advisory] = (),
    pins: Sequence[Pin] = (),
    products: Iterable[str] = (),
) -> str | None:
    """None when no fixed version is known. It does not say that the package is affected.

    `fixed_in` is about `component` when the ticket names one. `products` are the package's other names.
    """
    names, stated = (package, *products), stated_versions(fixed_in)
    foreign = Component.parse(component) if component and not is_own(component, names, version) else None
    affected = [entry for advisory in advisories if not advisory.withdrawn for entry in advisory.affected]
    sentences = []
    for dependency in dict.fromkeys(pin.dependency for pin in pins):
        is_named = foreign is not None and foreign.is_same(dependency.component)
        target = _dependency_target(dependency, affected, stated if is_named else [])
        if target:
            files = dict.fromkeys(pin.file for pin in pins if pin.dependency == dependency)
            v = "v" if dependency.ecosystem == "Go" else ""
            sentences.append(
                f"Update the vendored {dependency.name} from {v}{dependency.version} to {v}{target} "
                f"in {', '.join(files)}, and regenerate the vendored sources."
            )
    if sentences:
        return " ".join(sentences[:_MAX_DEPENDENCIES])
    if target := fixed_on_line(version, [] if foreign else stated, own_entries(advisories, names, version)):
        return f"Update {package} from {version} to the fixed release {target} (Version in {spec_name})."
    return None


def is_own(name: str, names: Iterable[str], version: str) -> bool:
    """Whether a ticket or an advisory means the package itself, which has these `names`."""
    return any(Component.parse(name).is_package(each, version) for each in names)


def own_entries(advisories: Iterable[Advisory], names: Sequence[str], version: str) -> list[Affected]:
    entries = (entry for advisory in advisories if not advisory.withdrawn for entry in advisory.affected)
    return [entry for entry in entries if any(is_own(name, names, version) for name in entry.names)]


def stated_versions(fixed_in: Iterable[str]) -> list[str]:
    return _versions(part for text in fixed_in for part in re.split(r"[\s,;]+", text))


def fixed_on_line(version: str, stated: Iterable[str], own: Iterable[Affected]) -> str | None:
    """The later release on that version's line that is said to be fixed."""
    fixed = [*stated, *_versions(each for entry in own for each in entry.fixed_releases)]
    # Where sources disagree, only the highest satisfies them all.
    target = max(
        (each for each in fixed if release_line(each) == release_line(version)), key=_ORDER, default=None
    )
    return target if target and _compare(target, version) > 0 else None


def _dependency_target(dependency: Dependency, affected: Sequence[Affected], stated: list[str]) -> str | None:
    version = dependency.version
    about_it = (entry for entry in affected if dependency.is_subject_of(entry))
    targets = _versions(fixed_after(entry, version, dependency.ecosystem) or "" for entry in about_it)
    if not targets:
        # One version is stated for each release line, so the first from this line on decides.
        later = (each for each in stated if release_line(each) >= release_line(version))
        targets = sorted(later, key=_ORDER)[:1]
    return max((each for each in targets if _compare(each, version) > 0), key=_ORDER, default=None)


def _versions(texts: Iterable[str]) -> list[str]:
    return [match[1].rstrip(".") for text in texts if (match := _VERSION.fullmatch(text.strip()))]


def _compare(left: str, right: str) -> int:
    # Advice proves nothing, so it takes the likeliest order where `compare` would give none.
    return compare_rpm(as_rpm(left), as_rpm(right))


_ORDER = cmp_to_key(_compare)
