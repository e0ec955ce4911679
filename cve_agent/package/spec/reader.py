"""Reads a spec line by line for one architecture, as rpm does."""

import re
from dataclasses import dataclass
from pathlib import Path

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec import directives, syntax
from cve_agent.package.spec.builtin import DIRECTIVE
from cve_agent.package.spec.conditions import CONDITIONAL, Conditions
from cve_agent.package.spec.directives import PrepLine
from cve_agent.package.spec.locate import read_spec
from cve_agent.package.spec.macros import QUOTE, Macros
from cve_agent.package.spec.profiles import SOURCE_DIRECTORY, provided_macros
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.package.spec.tags import TAG, Tags, plain_name
from cve_agent.package.spec.unknown import PLACEHOLDER, is_known, refusal, shown

SECTION = re.compile(
    r"%(package|description|prep|generate_buildrequires|conf|build|install|check|clean|files|changelog|end"
    r"|(?:pre|post)(?:un)?(?:trans)?|(?:trans)?(?:file)?trigger(?:pre|post)?(?:in|un)?|verifyscript|sepolicy"
    r"|patchlist|sourcelist)(?=\s|$)",
    re.IGNORECASE,
)
INCLUDE = re.compile(r"\s*%include\s+(\S.*)")
_CONFLICT = re.compile(r"\n<{7} .*")
_STILL_MATTERS = re.compile(
    r"%(?:package|prep|patchlist|sourcelist|include|\{?(?:auto)?(?:patch|setup)\b)", re.IGNORECASE
)
_AFTER_PREP = ("generate_buildrequires", "conf", "build", "install", "check", "files", "changelog")
_DECLARING = ("preamble", "package", "patchlist", "sourcelist")
# Distribution macros that add subpackages or dependencies, and neither sources nor patches.
_HARMLESS = re.compile(
    r"%\{?(?:py_provides|python_\w+|pyproject_\w+|systemd_\w+|sysusers_\w+|selinux_\w+|go\w*pkg)"
)
_MAX_INCLUDE_DEPTH = 8


@dataclass(frozen=True)
class Boundary:
    """A place outside every condition where a line can be added."""

    after: int
    section: str


class _Restart(Exception):
    """rpm reads a spec again, keeping its macros, once BuildArch has named the architecture."""


def _last_line_that_matters(text: str) -> int:
    """Past this line and past %prep, only the steps of the build are left."""
    if text.count("\n%prep") != text.count("%prep") - text.count("%%prep"):
        return len(text)
    found = [each.start() for each in _STILL_MATTERS.finditer(text.partition("\n%changelog")[0])]
    return text.count("\n", 0, max(found, default=0)) + 1


class Reader:
    def __init__(self, text: str, directory: Path | None, settings: BuildSettings, architecture: str) -> None:
        self._directory = directory
        self.macros = Macros(provided_macros(settings, architecture), self._read_file, len(text))
        self.build_architecture: str | None = None
        if conflict := _CONFLICT.search(f"\n{text}"):
            line = text.count("\n", 0, conflict.start()) + 1
            raise refusal(line, conflict[0], "the spec holds a merge conflict")
        self._last_line = _last_line_that_matters(text)
        try:
            self._read_all(text)
        except _Restart:
            self.macros.define("_target_cpu", self.build_architecture or "")
            self._read_all(text)

    def _read_all(self, text: str) -> None:
        self.tags = Tags(self.macros, self._directory)
        self.prep: list[PrepLine] = []
        self.boundaries: list[Boundary] = []
        self.unread: list[PrepLine] = []
        """Lines among the tags whose effect is not known."""
        self._conditions = Conditions(self.macros)
        self._section = "preamble"
        self._prep_parts: dict[str, list[PrepLine]] = {}
        self._prep_part: list[PrepLine] = []
        self._includes = 0
        for first, last, line in syntax.logical_lines(text):
            self.macros.line, self._written = first, line
            try:
                self._read(line)
            except Unsupported as error:
                raise refusal(first, line, error) from None
            if self._conditions.depth:
                continue
            self.boundaries.append(Boundary(last, self._section))
            if "" in self._prep_parts and self._section in _AFTER_PREP and last >= self._last_line:
                break
        if self._conditions.depth:
            raise Unsupported("the spec has an %if without an %endif")
        if "" not in self._prep_parts and (system := self.tags.main.get("buildsystem")):
            self._default_prep(system.line, system.text)
        self.prep = [line for part in ("-p", "", "-a") for line in self._prep_parts.get(part, ())]

    def _default_prep(self, line: int, system: str) -> None:
        self.macros.line, self._written = line, f"BuildSystem: {system}"
        self._start_section("prep", "")
        try:
            own = f"buildsystem_{self.macros.unknowns.require(system, 'BuildSystem')}_prep"
            command = own if self.macros.find(own) else "autosetup -C -p1"
            self._read(f"%{command} {' '.join(self.tags.prep_options)}")
        except Unsupported as error:
            raise refusal(line, self._written, error) from None

    def _read_file(self, path: str) -> str:
        name = self.macros.unknowns.require(path, "the included file").removeprefix(f"{SOURCE_DIRECTORY}/")
        if self._directory is None:
            raise Unsupported("a file is included, but the package directory is not at hand")
        content = read_spec(self._directory / plain_name(name))
        self.macros.spend(1 + content.count(b"\n"), len(content))
        return syntax.decode(content)

    def _read(self, line: str) -> None:
        self.macros.spend(1)
        if self._section == "changelog" and not line.lstrip().startswith("%"):
            return
        if self._conditions.expands(line):
            line = self.macros.expand(line).replace(QUOTE, "")
        if "\n" not in line:
            self._take(line)
            return
        self.macros.spend(line.count("\n"))
        for piece in (line.replace("\\\n", " ") if CONDITIONAL.match(line) else line).split("\n"):
            self._take(piece)

    def _take(self, line: str) -> None:
        if conditional := CONDITIONAL.match(line):
            self._conditions.follow(conditional)
        elif not self._conditions.reading:
            return
        elif include := INCLUDE.match(line):
            self._include(include[1].strip())
        elif section := SECTION.match(line.lstrip() if self._section in _DECLARING[:2] else line):
            self._start_section(section[1].lower(), section.string[section.end() :].strip())
        elif self._section == "prep":
            self._prep_part.append(directives.prep_line(line, self._written, self.macros, self.tags))
        elif (line := line.strip()) and not line.startswith("#"):
            self._outside_prep(line)

    def _include(self, path: str) -> None:
        if self._includes == _MAX_INCLUDE_DEPTH:
            raise Unsupported(f"%include is nested over {_MAX_INCLUDE_DEPTH} deep")
        self._includes += 1
        for _, _, line in syntax.logical_lines(self._read_file(path)):
            self._read(line)
        self._includes -= 1

    def _start_section(self, name: str, arguments: str) -> None:
        if self.macros.doubt and {name, self._section} & {"prep", "patchlist", "sourcelist"}:
            raise Unsupported(f"where a section starts depends on {self.macros.doubt}")
        if name == "prep":
            part = "" if arguments.startswith("#") else arguments
            if part not in ("", "-a", "-p") or part in self._prep_parts:
                raise Unsupported("%prep is repeated or has an option that is not modelled")
            self._prep_part = self._prep_parts[part] = []
        elif name == "package":
            words = arguments.split()
            prefix = "" if "-n" in words else f"{self.macros.value('NAME')}-"
            self.tags.subpackages.append(prefix + next((word for word in words if word != "-n"), ""))
        self._section = name

    def _outside_prep(self, line: str) -> None:
        if self._section in ("patchlist", "sourcelist"):
            self.tags.declare(self._section.removesuffix("list"), "", line)
        elif self._section in _DECLARING and (tag := TAG.match(line)):
            self.tags.add(tag, self._written)
            if tag[1].lower() in ("buildarch", "buildarchitectures") and self._section == "preamble":
                self._build_for(tag[4].strip())
        elif DIRECTIVE in line and self._section != "changelog":
            raise Unsupported("sources are unpacked or patched outside %prep")
        elif self._section in _DECLARING or not self._prep_parts:
            self._not_a_tag(line)

    def _build_for(self, architecture: str) -> None:
        if self.build_architecture is None:
            doubt = self.macros.doubt
            self.build_architecture = self.macros.unknowns.add(doubt) if doubt else architecture
            self.macros.doubt = None
            raise _Restart

    def _not_a_tag(self, line: str) -> None:
        if PLACEHOLDER.match(line):
            for unknown in self.macros.unknowns.within(line):
                if unknown.may_patch or re.search(r"(?i)(?:patch|source)\d*\s*:", line):
                    raise Unsupported(f"sources or patches may be declared by {unknown.reason}")
        if self._section not in _DECLARING or _HARMLESS.match(line):
            return
        if not is_known(line) and re.match(r"(?i)patch|source", line):
            self.macros.unknowns.require(line, "a tag's number")
        if is_known(line) and not self.unread and not self.macros.doubt and not self._after_macro(line):
            raise Unsupported(f"'{shown(line)}' is not a tag")
        self.unread.append(PrepLine(self.macros.line, shown(self._written), line))

    def _after_macro(self, line: str) -> bool:
        """Whether the line may be the rest of a macro's arguments."""
        return line not in self._written or "\n" in self._written
