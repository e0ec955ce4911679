"""Which distribution and release a checkout or a stream is, and the settings that follow from that."""

import re
from dataclasses import dataclass

from cve_agent.package.spec.profiles import provided_macros
from cve_agent.package.spec.settings import BuildSettings, ProfileName
from cve_agent.services.packaging.layout import KNOWN
from cve_agent.services.packaging.settings import CENTOS_STREAM, FEDORA, PackagingSettings
from cve_agent.services.packaging.signs import Signs


@dataclass(frozen=True)
class _Product:
    profile: ProfileName
    branch: str
    """A release's branch, with {} for its number."""
    number: str
    macros: dict[str, str]
    """The first holds the release's number."""


_PRODUCTS = {
    "hummingbird": _Product("hummingbird", "", "[0-9]+", {"hummingbird": "{}", "dist": ".hum{}"}),
    "fedora": _Product(
        "fedora", "f{}", "[0-9]{2,3}", {"fedora": "{}", "dist": "%{?distprefix}.fc{}", "fc{}": "1"}
    ),
    "epel": _Product(
        "fedora", "epel{}", "[0-9]+", {"epel": "{}", "dist": "%{?distprefix}.el{}", "rhel": "{}", "el{}": "1"}
    ),
    "centos-stream": _Product(
        "centos-stream",
        "c{}s",
        "[0-9]+",
        {"centos": "{}", "dist": "%{?distprefix}.el{}", "rhel": "{}", "el{}": "1"},
    ),
    "azure-linux": _Product("azure-linux", "{}.0", "[0-9]", {"azl": "{}", "dist": ".azl{}", "azl{}": "1"}),
}
_RAWHIDE = "rawhide"
_RELEASE_MACRO = re.compile(r"fedora|(?:fc|el|azl)[0-9]+")
_REMOTES: dict[ProfileName, str] = {
    "hummingbird": r"gitlab\.com[:/]redhat/hummingbird/",
    "fedora": r"(?:src|pkgs)\.fedoraproject\.org[:/]",
    "centos-stream": r"gitlab\.com[:/]redhat/centos-stream/",
    "azure-linux": r"github\.com[:/][^/]+/(?:azurelinux|cbl-mariner)(?:\.git)?/?$",
}
_DISTGITS = {"fedora": FEDORA, "centos-stream": CENTOS_STREAM}
_AZURE_SOURCES = "https://azurelinuxsrcstorage.blob.core.windows.net/sources/core/{file}"


@dataclass(frozen=True)
class Release:
    product: str
    number: str | None = None
    """None where only the distribution is known."""

    @property
    def profile(self) -> ProfileName:
        return _PRODUCTS[self.product].profile

    @property
    def stream(self) -> str | None:
        return f"{self.product}-{self.number}" if self.number else None

    @property
    def branch(self) -> str | None:
        if self.number in (None, _RAWHIDE):
            return self.number
        return _PRODUCTS[self.product].branch.format(self.number) or None

    @property
    def macros(self) -> dict[str, str]:
        if self.number in (None, _RAWHIDE):
            return {}
        if (self.product, self.number) == ("azure-linux", "2"):
            return {"azl": "2", "dist": ".cm2"}
        assert self.number
        macros = _PRODUCTS[self.product].macros.items()
        return {name.replace("{}", self.number): body.replace("{}", self.number) for name, body in macros}

    def is_overruled_by(self, macros: dict[str, str]) -> bool:
        name = next(iter(self.macros), None)
        return name in macros and macros[name] != self.number


def release_of_stream(name: str) -> Release | None:
    if name in (_RAWHIDE, f"fedora-{_RAWHIDE}"):
        return Release("fedora", _RAWHIDE)
    product, _, number = name.rpartition("-")
    if product in _PRODUCTS and re.fullmatch(_PRODUCTS[product].number, number):
        return Release(product, number)
    # A stream may be named after its branch, as f43.
    release = release_of_branch(name)
    return release if release and release.branch == name and release.profile != "azure-linux" else None


def dist_tag(build: BuildSettings) -> str:
    """Such as .fc43; empty if there is none."""
    dist = provided_macros(build, "").get("dist")
    return re.sub(r"%\{\?\w+\}", "", dist.body) if dist else ""


def has_foreign_host(url: str) -> bool:
    """Whether the address is plainly another distribution's than Hummingbird's."""
    release = release_in(Signs((url,)), None)
    return release is not None and release.profile != "hummingbird"


def release_in(signs: Signs, chosen: ProfileName | None) -> Release | None:
    """The checkout's release, as far as it is plain. A profile that was chosen always wins."""
    remotes = {
        profile
        for profile, address in _REMOTES.items()
        if any(re.search(rf"(?:^|[/@]){address}", url, re.IGNORECASE) for url in signs.remotes)
    }
    named = [release for branch in signs.branches if (release := release_of_branch(branch))]
    if chosen:
        profiles = {chosen}
    elif signs.has_metadata:
        profiles = {"hummingbird"}
    elif remotes:
        profiles = remotes
    elif signs.has_signatures:
        profiles = {"azure-linux"}
    else:
        # Any project may have a branch 3.0.
        profiles = {release.profile for release in named[:1]} - {"azure-linux"}
    fitting = [release for release in named if release.profile in profiles]
    # A branch `from-f42` may follow f43. Only a release's own branch outweighs another name.
    if fitting and (len(set(fitting)) == 1 or fitting[0].branch == signs.branches[0]):
        return fitting[0]
    return Release(profiles.pop()) if len(profiles) == 1 else None


def release_of_branch(branch: str) -> Release | None:
    """Also for a branch that is named after one, such as `3.0-dev` or `f43-fix`."""
    found = set()
    for word in re.split("[/_-]", branch):
        if word == _RAWHIDE:
            found.add(Release("fedora", _RAWHIDE))
        for name, product in _PRODUCTS.items():
            before, slot, after = product.branch.partition("{}")
            if slot and (match := re.fullmatch(f"{before}({product.number}){re.escape(after)}", word)):
                found.add(Release(name, match[1]))
    return found.pop() if len(found) == 1 else None


def build_for(release: Release, build: BuildSettings) -> BuildSettings:
    """Macros that were set by hand win, and another release's number among them sets the others aside."""
    build = build.model_copy(update={"profile": release.profile})
    macros = release.macros
    if not macros or release.is_overruled_by(build.macros):
        return build
    macros |= build.macros
    stale = [name for name in provided_macros(build, "") if _RELEASE_MACRO.fullmatch(name)]
    # Hummingbird's builds are a Fedora release's too.
    undefine = [name for name in stale if name not in macros and release.product != "hummingbird"]
    return build.model_copy(update={"macros": macros, "undefine": (*build.undefine, *undefine)})


def packaging_for(profile: ProfileName, signs: Signs, packaging: PackagingSettings) -> PackagingSettings:
    """The profile's own layout and cache come first. A cache that was changed or switched off stays so."""
    # Hummingbird's packages keep their cache under whichever profile they are read.
    if "hummingbird" in (profile, (shown := release_in(signs, None)) and shown.profile):
        return packaging
    caches = sorted(packaging.distgit_lookasides.items(), key=lambda item: item[0] != _DISTGITS.get(profile))
    changes: dict[str, object] = {"distgit_lookasides": dict(caches)}
    if packaging.lookaside_url == PackagingSettings.model_fields["lookaside_url"].default:
        changes["lookaside_url"] = _AZURE_SOURCES if profile == "azure-linux" and caches else None
    if packaging.directories == KNOWN:
        own = "SPECS" if profile == "azure-linux" else "."
        changes["directories"] = tuple(sorted(KNOWN, key=lambda pattern: not pattern.startswith(own)))
    return packaging.model_copy(update=changes)
