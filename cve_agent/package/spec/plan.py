"""What a spec evaluates to: its tags, and %prep as typed steps.

A path in a step is relative to the build directory (`%{_builddir}`, written "."), so replaying needs no
working directory. It is a shell pattern: `*`, `?` and `[...]` match within one component and never a leading
dot, and a literal one is written as `glob.escape` writes it. A pattern that matches nothing stands for
itself. A path may hold `..` and may pass through symbolic links, so whoever replays it must confine it.
A `file` is the plain name of a file in the package directory or the lookaside.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cve_agent.package.spec.settings import BuildSettings

Engine = Literal["patch", "git_apply", "git_am"]


@dataclass(frozen=True)
class Step:
    line: int
    """Counted from 1. A line that a macro or %include produced has the number of the line that used it."""
    text: str
    """That line as written."""


@dataclass(frozen=True)
class Unpack(Step):
    """Extract an archive, recognised by its content, over an existing directory."""

    file: str
    directory: str
    strip: int = 0
    """Leading components to drop, as `tar --strip-components` does."""
    strip_single_top: bool = False
    """Drop the top directory if the archive holds nothing beside it (`%setup -C`)."""


@dataclass(frozen=True)
class Enter(Step):
    """`cd`. It changes nothing, but the build fails unless the path names exactly one directory."""

    directory: str


@dataclass(frozen=True)
class ApplyPatch(Step):
    file: str
    """It may be compressed."""
    directory: str
    engine: Engine = "patch"
    strip: int | None = 1
    """None: GNU patch gets no -p, so it uses each file's base name."""
    fuzz: int = 0
    reverse: bool = False
    remove_empty: bool = False
    backup_suffix: str | None = None
    """Each patched file's former content is kept under its name plus this suffix."""


@dataclass(frozen=True)
class Remove(Step):
    """`rm`, `rmdir`. A symbolic link is removed, not followed."""

    paths: tuple[str, ...]
    recursive: bool = True
    missing_ok: bool = True


@dataclass(frozen=True)
class RemoveFound(Step):
    """`find PATHS [-type f|d|l] [-name A -o -name B] -delete`; a matching directory goes with its content."""

    paths: tuple[str, ...]
    names: tuple[str, ...]
    """fnmatch patterns for the base name, in which `*` does match a leading dot. Empty: every name."""
    kind: Literal["f", "d", "l"] | None = None


@dataclass(frozen=True)
class Copy(Step):
    """`cp`: into `destination` if that is a directory, else to that name. Directories merge."""

    paths: tuple[str, ...]
    """One that ends in `/.` stands for the directory's content."""
    destination: str
    recursive: bool = False
    """Copy directories, and copy symbolic links as links."""


@dataclass(frozen=True)
class CopyIn(Step):
    """`cp %{SOURCE1} DESTINATION`: into `destination` if that is a directory, else to that name."""

    file: str
    destination: str


@dataclass(frozen=True)
class Move(Step):
    """`mv`: into `destination` if that is a directory, else to that name."""

    paths: tuple[str, ...]
    destination: str


@dataclass(frozen=True)
class Link(Step):
    """`ln -s`: in `destination` if that is a directory, else under that name, replacing a file there."""

    target: str
    """The link's literal, relative text. Links that point out of the build directory become a Taint."""
    destination: str


@dataclass(frozen=True)
class MakeDirectory(Step):
    """`mkdir -p`."""

    directory: str


@dataclass(frozen=True)
class Taint(Step):
    """These paths, and all below them, may have been written, created or deleted."""

    paths: tuple[str, ...]
    names: tuple[str, ...] = ()
    """If given, only the files at or below `paths` whose base name fits one of these fnmatch patterns."""


@dataclass(frozen=True)
class Opaque(Step):
    """Anything may have happened to the tree. Never comes before an ApplyPatch: such a spec is refused."""

    reason: str


@dataclass(frozen=True)
class Declared:
    """A Source or Patch tag, or a line of %sourcelist or %patchlist."""

    number: int
    file: str
    location: str
    """The tag's expanded value, often a URL."""
    line: int


@dataclass(frozen=True)
class Dependency:
    """One capability of a Provides, Requires or BuildRequires tag."""

    name: str
    """For example `bundled(zlib)`. A rich dependency is kept whole, with its brackets."""
    constraint: str
    """For example `= 1.3`; empty if there is none or it is unknown."""
    package: str
    """The binary package whose preamble holds the tag."""
    line: int
    text: str


@dataclass(frozen=True)
class Build:
    """The spec as rpm reads it on some architectures."""

    architectures: tuple[str, ...]
    name: str
    epoch: str | None
    version: str
    release: str | None
    """With the dist tag. None if it cannot be known, as when shell computes it."""
    url: str | None
    forge_url: str | None
    go_import_path: str | None
    sources: tuple[Declared, ...]
    """Those whose name is known."""
    patches: tuple[Declared, ...]
    """In declaration order, whether %prep applies them or not."""
    steps: tuple[Step, ...]
    source_directory: str
    """Where %build starts, as a path of a step."""
    packages: tuple[str, ...]
    own_tags: tuple[tuple[str, str, str | None], ...]
    """A subpackage, an `epoch`, `version` or `release` that it sets itself, and the value if known."""
    provides: tuple[Dependency, ...]
    requires: tuple[Dependency, ...]
    build_requires: tuple[Dependency, ...]
    """The three lists hold what could be read. Generators add more, so absence from them proves nothing."""
    notes: tuple[str, ...]
    """What the evaluation assumed or left out, for a reviewer."""

    @property
    def stack(self) -> tuple[ApplyPatch, ...]:
        return tuple(step for step in self.steps if isinstance(step, ApplyPatch))

    @property
    def main_source(self) -> Declared | None:
        """The first that %prep unpacks or copies in."""
        by_file = {source.file: source for source in self.sources}
        used = (step.file for kind in (Unpack, CopyIn) for step in self.steps if isinstance(step, kind))
        return next((by_file[file] for file in used if file in by_file), None)


@dataclass(frozen=True)
class Spec:
    content: bytes
    directory: Path | None
    settings: BuildSettings
    builds: tuple[Build, ...]
    """One for each distinct %prep plan and patch list; the first holds the first architecture."""
    deleted: Collection[str] = ()
    """Files that an edit has done away with, though the directory still has them."""


@dataclass(frozen=True)
class Slot:
    """Where and how new patches would be applied."""

    number: int
    """Of the first; the others follow it."""
    engine: Engine
    strip: int | None
    directory: str
    positions: tuple[int, ...]
    """For each of `Spec.builds`, how many of its steps run before the new patches."""
