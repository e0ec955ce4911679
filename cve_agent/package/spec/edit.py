"""Adds patches to a spec by line, and accepts the edit only once evaluating it again has proved it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.lines import LineEdit, SpecLines
from cve_agent.package.spec.plan import ApplyPatch, Build, Enter, Opaque, Slot, Spec, Step, Unpack
from cve_agent.package.spec.release import bumps, check_raised, release_caveats
from cve_agent.package.spec.syntax import as_text
from cve_agent.package.spec.unknown import refusal, shown

_FILE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._+-]{0,250}")
_PATCH_TAG = re.compile(r"(?:%\{[!?]+\w+:)?\s*(patch)([0-9]{0,10})(\s*:[ \t]*)", re.IGNORECASE)
_SOURCE_TAG = re.compile(r"\s*(source)([0-9]{0,10})(\s*:[ \t]*)", re.IGNORECASE)
_APPLY_LINE = re.compile(r"\s*%patch( +-P *| +|)(?=[0-9])")
_ANY_APPLY = re.compile(r"\s*(?:%\{[!?]+\w+:\s*)?%(?:auto)?patch")
_AUTOMATIC = re.compile(r"\s*%(?:autosetup|forgeautosetup|autopatch)\b")
_MAX_APPLY_PLACES = 8


class Edited(NamedTuple):
    spec: Spec
    caveats: list[str]


def patch_slot(spec: Spec, *, after: Unpack | None = None) -> Slot:
    """How `add_patches` would apply new patches. With `after`, they follow that step of the first build."""
    return _Editor(spec, after).place(["slot-probe.patch"])[1]


def add_patches(
    spec: Spec,
    files: Sequence[str],
    *,
    base_release: str | None,
    after: Unpack | None = None,
    comments: Mapping[str, Sequence[str]] | None = None,
) -> Edited:
    """The spec with the patches applied after all others, and its Release raised once.

    `comments` has, by file, the lines to put above its tag.
    """
    taken = {declared.file for build in spec.builds for declared in build.patches + build.sources}
    for file in files:
        if not _FILE_NAME.fullmatch(file) or file in taken:
            raise Unsupported(f"'{shown(file)}' is already in the spec or is not a plain file name")
        taken.add(file)
    editor = _Editor(spec, after)
    change = editor.commented(editor.place(files)[0], comments or {})
    problems = []
    for bump in bumps(editor.lines, editor.readers, spec.settings, base_release):
        try:
            edited, readers = editor.evaluate(replace(change, replaced=change.replaced | bump))
            editor.verify(edited, files)
            check_raised(editor.lines, editor.readers, readers, spec.settings)
        except Unsupported as error:
            problems.append(error)
        else:
            return Edited(edited, release_caveats(editor.lines, editor.readers[0], spec.settings))
    raise problems[0]


class _Editor(SpecLines):
    def __init__(self, spec: Spec, after: Unpack | None) -> None:
        self._after = after
        super().__init__(spec)
        self._boundaries = self.readers[0].boundaries
        # Declarations in branches that are not taken count, so that no other build meets a clash.
        self._tags = self._matching(_PATCH_TAG, 0, self._boundaries[-1].after)
        highest = max((patch.number for build in spec.builds for patch in build.patches), default=-1)
        written = -1
        for _, tag in self._tags:
            written = max(written, int(tag[2])) if tag[2] else written + 1
        self._number = max(highest, written) + 1
        self._unpatched = self._number == 0

    def _matching(self, pattern: re.Pattern[str], start: int, end: int) -> list[tuple[int, re.Match[str]]]:
        numbered = enumerate(self.lines[start:end], start + 1)
        return [(line, found) for line, text in numbered if (found := pattern.match(text))]

    def commented(self, change: LineEdit, comments: Mapping[str, Sequence[str]]) -> LineEdit:
        """With a blank line above each comment, if one parts the last two patches."""
        last = [line for line, _ in self._tags[-2:]]
        spaced = len(last) == 2 and not all(line.strip() for line in self.lines[last[0] : last[1]])
        added: list[tuple[int, str]] = []
        for after, text in change.added:
            if comment := comments.get(text.split()[-1]):
                added += [(after, "")] * spaced + [(after, f"# {as_text(line)}") for line in comment]
            added.append((after, text))
        return replace(change, added=tuple(added))

    def place(self, files: Sequence[str]) -> tuple[LineEdit, Slot]:
        """The first edit that works in the directory of the first patch, or else the first that works."""
        build = self.spec.builds[0]
        wanted = build.stack[0].directory if build.stack else build.source_directory
        working, problem = [], None
        for change, number in self._candidates(files):
            try:
                slot = replace(self.verify(self.evaluate(change)[0], files), number=number)
            except Unsupported as error:
                problem = error
                continue
            if slot.directory == wanted:
                return change, slot
            working.append((change, slot))
        if working:
            return working[0]
        last = self._after or self._anchor(build)
        raise refusal(last.line, last.text, f"no new patch can follow this line ({problem})")

    def _candidates(self, files: Sequence[str]) -> Iterator[tuple[LineEdit, int]]:
        for declared, number in self._declarations(files, numbered=False):
            yield LineEdit(declared, self._with_strip_level()), number
        for after in self._apply_places():
            for declared, number in self._declarations(files, numbered=True):
                yield LineEdit(declared + self._apply_lines(after, number, len(files))), number
        yield from self._as_sources(files)

    def _as_sources(self, files: Sequence[str]) -> Iterator[tuple[LineEdit, int]]:
        """Where the last patch is a Source applied by hand, %autosetup would apply a Patch before it."""
        build = self.spec.builds[0]
        if not any(source.file == step.file for source in build.sources for step in build.stack[-1:]):
            return
        preamble = [b.after for b in self._boundaries if b.section == "preamble"]
        written = self._matching(_SOURCE_TAG, 0, self._boundaries[-1].after)
        first = max([len(written), *(int(tag[2] or 0) for _, tag in written)]) + 1
        last = max(source.line for source in build.sources)
        place = next((after for after in preamble if after >= last), last)
        tags = tuple((place, f"Source{number}: {file}") for number, file in enumerate(files, first))
        for after in self._apply_places():
            numbers = range(first, first + len(files))
            lines = tuple((after, f"patch -p1 --fuzz=0 < %{{SOURCE{number}}}") for number in numbers)
            yield LineEdit(tags + lines), first

    def _declarations(
        self, files: Sequence[str], *, numbered: bool
    ) -> Iterator[tuple[tuple[tuple[int, str], ...], int]]:
        """The ways to declare the files, the one in the spec's own style first."""
        patches = [patch for build in self.spec.builds for patch in build.patches]
        listed = [
            b.after for b in self._boundaries if b.section == "patchlist" and self.lines[b.after - 1].strip()
        ]
        if listed and listed[-1] >= max((patch.line for patch in patches), default=0):
            yield (
                tuple((listed[-1], file) for file in files),
                max((p.number for p in patches), default=-1) + 1,
            )
        preamble = [b.after for b in self._boundaries if b.section in ("preamble", "package")]
        sources = self._matching(
            _SOURCE_TAG, 0, max((b.after for b in self._boundaries if b.section == "preamble"), default=0)
        )
        line, model = (self._tags or sources)[-1] if self._tags or sources else (0, None)
        last = max([line, *(patch.line for patch in patches)])
        places = [after for after in preamble if after >= last][:1] if last else []
        earlier = [after for after in preamble if after < last or not last]
        for after in places + earlier[-1:]:
            bare = not numbered and model is not None and not model[2]
            first = self._number if bare or not self._unpatched else 1
            labels = ["" if bare else str(first + index) for index in range(len(files))]
            yield (
                tuple((after, _tag(model, n) + file) for n, file in zip(labels, files, strict=True)),
                first,
            )

    def _with_strip_level(self) -> dict[int, str]:
        """Without -p, GNU patch looks for base names only. A spec that has no patch yet can be given -p1."""
        found = self._matching(_AUTOMATIC, 0, self._boundaries[-1].after) if self._unpatched else []
        return {
            line: f"{macro[0]} -p1{macro.string[macro.end() :]}"
            for line, macro in found
            if not re.search(r"\s-(?:[cCDTv]*[pN]|S\s*git)", macro.string)
        }

    def _anchor(self, build: Build) -> Step:
        """The step that new patches must follow: the last patch, or else the unpacking."""
        if build.stack:
            return build.stack[-1]
        known = build.steps[: next((i for i, s in enumerate(build.steps) if isinstance(s, Opaque)), None)]
        setups = [step for step in known if isinstance(step, Enter) and step.text.startswith(("%", "Build"))]
        return (setups or known)[-1]

    def _apply_places(self) -> list[int]:
        prep = [boundary.after for boundary in self._boundaries if boundary.section == "prep"]
        if not prep:
            return []
        anchor = max(self._anchor(build).line for build in self.spec.builds)
        anchor = max(anchor, self._after.line if self._after else 0)
        written = [line for line, _ in self._matching(_ANY_APPLY, anchor, prep[-1])]
        moves = [s.line for s in self.spec.builds[0].steps if isinstance(s, Enter) and s.line > anchor]
        lines = [max([anchor, *written]), anchor, *moves][:_MAX_APPLY_PLACES]
        outside = [next((after for after in prep if after >= line), prep[-1]) for line in lines]
        # Last comes the anchor's own branch, for one that goes on to run opaque code.
        return list(dict.fromkeys([*outside, anchor]))

    def _apply_lines(self, after: int, first: int, count: int) -> tuple[tuple[int, str], ...]:
        # `%patch3` is an error from rpm 4.20 on, so that spelling is not copied.
        style = next((found[1] for _, found in self._matching(_APPLY_LINE, 0, after)[::-1]), "") or " -P "
        return tuple((after, f"%patch{style}{number} -p1") for number in range(first, first + count))

    def verify(self, edited: Spec, files: Sequence[str]) -> Slot:
        """On every architecture, nothing but the new patches may differ, and they must come last."""
        outcomes = {name: build for build in edited.builds for name in build.architectures}
        positions, manners = [], set()
        for old in self.spec.builds:
            for architecture in old.architectures:
                new = outcomes.get(architecture, old)
                position = self._position(old, new, files)
                added = new.stack[len(old.stack) :]
                manners |= {(patch.engine, patch.strip, patch.directory, patch.reverse) for patch in added}
            positions.append(position)
        engine, strip, directory, reverse = manners.pop()
        if manners or reverse:
            raise Unsupported("the architectures would apply it in different ways")
        return Slot(self._number, engine, strip, directory, tuple(positions))

    def _position(self, old: Build, new: Build, files: Sequence[str]) -> int:
        position = next(
            (i for i, s in enumerate(new.steps) if isinstance(s, ApplyPatch) and s.file in files), 0
        )
        kept = new.steps[:position] + new.steps[position + len(files) :]
        if [patch.file for patch in new.stack] != [*(patch.file for patch in old.stack), *files]:
            raise Unsupported("it would not be applied once, after the other patches")
        identities = [
            (
                b.name,
                b.epoch,
                b.version,
                [s.file for s in b.sources if s.file not in files],
                {(p.number, p.file) for p in b.patches if p.file not in files},
            )
            for b in (old, new)
        ]
        if _effects(kept, position) != _effects(old.steps, position) or identities[0] != identities[1]:
            raise Unsupported("it would change more than the patch stack")
        if self._after:
            unpacked = [s.file for s in old.steps[position:] if isinstance(s, Unpack)]
            by_git = new.stack[-1].engine != "patch" and self._after.line != new.stack[-1].line
            if self._after.file in unpacked or by_git:
                raise Unsupported(f"it would be applied before {self._after.file} is unpacked, or by git")
        return position


def _effects(steps: Sequence[Step], position: int) -> list[object]:
    """The steps without their place in the spec. Paths that follow the new patches may hold the Release."""
    return [
        replace(step, line=0, text="") if index < position or isinstance(step, Unpack) else type(step)
        for index, step in enumerate(steps)
    ]


def _tag(model: re.Match[str] | None, number: str) -> str:
    """A Patch tag up to its value, padded and aligned like the model."""
    if model is None:
        return f"Patch{number}: "
    label = "Patch" + (number.zfill(len(model[2])) if number and model[2].startswith("0") else number) + ":"
    gap = model[3].partition(":")[2]
    if "\t" in gap or len(gap) < 2:
        return label + (gap or " ")
    return f"{label} ".ljust(len(model[1] + model[2] + model[3]))
