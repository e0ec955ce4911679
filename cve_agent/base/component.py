"""Which upstream project a name means, however a ticket, a spec, a manifest or an SBOM spells it."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import quote

from cve_agent.base.versions import numbers

if TYPE_CHECKING:
    from packageurl import PackageURL

OSV_ECOSYSTEMS = {
    "pypi": "PyPI",
    "npm": "npm",
    "golang": "Go",
    "cargo": "crates.io",
    "maven": "Maven",
    "gem": "RubyGems",
    "nuget": "NuGet",
    "composer": "Packagist",
    "hex": "Hex",
    "pub": "Pub",
}
"""By package URL type."""
_PURL_TYPES = {"CPAN": "cpan"} | {ecosystem: kind for kind, ecosystem in OSV_ECOSYSTEMS.items()}
_RPM_LANGUAGES = {
    "golang": "Go",
    "crate": "crates.io",
    "rust": "crates.io",
    "npm": "npm",
    "nodejs": "npm",
    "python": "PyPI",
    "rubygem": "RubyGems",
    "mvn": "Maven",
    "perl": "CPAN",
}
_CAPABILITY = re.compile(r"(golang|crate|npm|python|rubygem|mvn|perl)(?:[0-9.]*dist)?\((.+)\)")
_RPM_NAME = re.compile(r"(rust|nodejs|python|rubygem|perl)[0-9.]*-(.+)")
_IMPORT_PATH = re.compile(r"[a-z0-9-]+(?:\.[a-z0-9-]+)+/[^\s:]+", re.IGNORECASE)
_GO_MAJOR = re.compile(r"[/.]v([0-9]+)(?=/|$)")
_GOPKG = re.compile(r"gopkg\.in/(?:([^/.]+)/)?([^/]+)\.v[0-9]+(?=/|$)")
_OWNER_FIRST = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "golang.org")
_STREAM = re.compile(r"(.*?[^0-9.])([0-9]+(?:\.[0-9]+)?)")


class GoRepository(NamedTuple):
    root: str
    directory: str
    """Of the module, in the repository."""


@dataclass(frozen=True)
class Component:
    name: str
    ecosystem: str | None = None
    """As OSV spells it, or CPAN. None where the name does not say."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """From a package URL, an address, an import path, an RPM capability or a plain name."""
        text = text.strip()
        if text.startswith("pkg:"):
            # Imported here, as a backport to a package's own code reads no package URL and should start fast.
            from packageurl import PackageURL

            try:
                return cls.from_purl(PackageURL.from_string(text))
            except ValueError:
                return cls(text)
        if text.startswith("bundled(") and text.endswith(")"):
            text = text.removeprefix("bundled(")[:-1]
        if found := _CAPABILITY.fullmatch(text):
            # A crate's capability may name a feature: crate(serde/derive).
            return cls(
                found[2].partition("/")[0] if found[1] == "crate" else found[2], _RPM_LANGUAGES[found[1]]
            )
        if found := _RPM_NAME.fullmatch(text):
            return cls(found[2], _RPM_LANGUAGES[found[1]])
        text = re.sub(r"^https?://(www\.)?|(?<=[^/])@v?[0-9]\S*$|(\.git|/\*?)$", "", text)
        text = f"golang.org/{text}" if text.startswith("x/") else text
        if text.startswith("@"):
            return cls(text, "npm")
        if _IMPORT_PATH.fullmatch(text):
            return cls(text, "Go")
        return cls(text, "CPAN" if "::" in text else None)

    @classmethod
    def from_purl(cls, purl: "PackageURL") -> Self:
        if purl.type == "github":
            return cls.parse(f"github.com/{purl.namespace}/{purl.name}")
        if purl.type == "cpan":
            return cls(purl.name, "CPAN")
        if purl.type not in OSV_ECOSYSTEMS:
            return cls.parse(purl.name.removeprefix("pkg:"))
        parts = (purl.namespace, purl.name, purl.subpath if purl.type == "golang" else None)
        return cls(
            (":" if purl.type == "maven" else "/").join(filter(None, parts)), OSV_ECOSYSTEMS[purl.type]
        )

    @property
    def go_major(self) -> int | None:
        """The 5 of `example.test/jwt/v5` or `gopkg.in/yaml.v5`."""
        found = _GO_MAJOR.search(self.name) if self.ecosystem == "Go" else None
        return int(found[1]) if found else None

    @property
    def without_major(self) -> str:
        return _GO_MAJOR.sub("", self.name) if self.go_major is not None else self.name

    @property
    def repository_path(self) -> str:
        """A Go import path without its major version, and with the repository that gopkg.in serves."""
        if found := _GOPKG.match(self.name):
            return f"github.com/{found[1] or f'go-{found[2]}'}/{found[2]}{self.name[found.end() :]}"
        return self.without_major

    @property
    def go_repository(self) -> GoRepository:
        """By the import path alone. The root may be an address that only redirects to the repository."""
        parts = self.repository_path.split("/")
        count = 3 if parts[0] in _OWNER_FIRST else 2
        return GoRepository("/".join(parts[:count]), "/".join(parts[count:]))

    @property
    def key(self) -> tuple[str | None, str]:
        """Equal for two spellings of one name in one ecosystem."""
        return self.ecosystem, _spelled(self.name, self.ecosystem)

    def purl(self, version: str | None = None) -> str:
        kind = _PURL_TYPES.get(self.ecosystem or "", "generic")
        name = {"pypi": self.key[1], "maven": self.name.replace(":", "/")}.get(kind, self.name)
        if version and kind == "golang" and self != GO_STANDARD_LIBRARY:
            version = f"v{version}"
        # Not by PackageURL, which lowers the case of an npm name.
        return f"pkg:{kind}/{quote(name)}" + (f"@{quote(version, safe='')}" if version else "")

    def is_same(self, other: "Component") -> bool:
        """A name without an ecosystem is the same as its namesake in any."""
        ecosystems = {self.ecosystem, other.ecosystem} - {None}
        ecosystem = next(iter(ecosystems), None)
        return len(ecosystems) < 2 and _spelled(self.name, ecosystem) == _spelled(other.name, ecosystem)

    def overlaps(self, other: "Component") -> bool:
        """The same, or one holds the other: an npm scope, or a Go module in any major version."""
        if self.ecosystem != other.ecosystem or self.ecosystem not in ("Go", "npm"):
            return self.is_same(other)
        first, second = (f"{each.without_major}/" for each in (self, other))
        return first.lower().startswith(second.lower()) or second.lower().startswith(first.lower())

    def is_package(self, package: str, version: str) -> bool:
        """Whether this RPM packages it. `nodejs22` 22.1 is nodejs, but `libssh2` 1.11 is not libssh."""
        names = [package]
        if found := _STREAM.fullmatch(package):
            stream = found[2].replace(".", "")
            leading = [str(number) for number in numbers(version)[:2]]
            if "." in found[2] or stream in ("".join(leading[:1]), "".join(leading)):
                names.append(found[1].rstrip("-_"))
        packaged = map(Component.parse, names)
        # `pkg:npm/tar` is not the package `tar`.
        return any(self.is_same(each) and self.ecosystem in (None, each.ecosystem) for each in packaged)


GO_STANDARD_LIBRARY = Component("stdlib", "Go")


def _spelled(name: str, ecosystem: str | None) -> str:
    """Without the differences that the ecosystem's registry ignores."""
    separators = {"PyPI": "[-_.]+", "crates.io": "_", "CPAN": "::"}.get(ecosystem or "")
    return re.sub(separators, "-", name.lower()) if separators else name.lower()
