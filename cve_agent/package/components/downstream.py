"""What a package's own patches say of themselves, and which files of the prepared source they change."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.package.patches.diff import FileDiff
from cve_agent.package.patches.diffstat import cut_files
from cve_agent.package.shipping.names import is_program, suggested_role
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.plan import ApplyPatch

_REVERT = re.compile(r"(?im)^(subject:.*\brevert|this reverts commit)")


class Downstream:
    def __init__(self, source: PackageSource) -> None:
        self._source = source

    @cached_property
    def steps(self) -> list[ApplyPatch]:
        return [step for build in self._source.spec.builds for step in build.stack]

    @cached_property
    def applied(self) -> list[str]:
        return list(dict.fromkeys(step.file for step in self.steps))

    @cached_property
    def prose(self) -> dict[str, str]:
        """The text around the diffs of each patch, whether %prep applies it or the spec only declares it."""
        declared = (each.file for build in self._source.spec.builds for each in build.patches)
        found = dict.fromkeys((*self.applied, *declared), "")
        for name in found:
            # One that is applied and cannot be read has already stopped %prep.
            with suppress(Unsupported, CollectionError):
                text = self._source.files.patch_text(name)
                for diff in self._source.files.patch(name).files:
                    text = text.replace(diff.raw, b"", 1)
                found[name] = text.decode(errors="replace")
        return found

    @cached_property
    def reverts(self) -> list[str]:
        """The applied patches that say they undo a change."""
        backwards = {step.file for step in self.steps if step.reverse}
        return [
            name
            for name in self.applied
            if name in backwards or "revert" in name.lower() or _REVERT.search(self.prose[name])
        ]

    @cached_property
    def patched(self) -> dict[str, list[str]]:
        """The patches that went into each file, the last first."""
        files = ((path, self._source.file(path)) for path in (self._source.paths() if self.steps else ()))
        found = {
            path: [version.patch for version in file.history() if version.patch]
            for path, file in files
            if file
        }
        return {path: patches for path, patches in found.items() if patches}

    def lost(self, patch: str) -> str | None:
        """A file of code that the patch changes, and that a later step removes or replaces."""
        files = (self._source.file(path) for path, patches in self.patched.items() if patch in patches)
        kept = {version.diff for file in files if file for version in file.history()}
        for diff in self._diffs(patch):
            path = diff.new_path or ""
            if is_program(path) and suggested_role(path) == "source" and diff.raw not in kept:
                return path
        return None

    def cut(self, patch: str) -> tuple[str, ...]:
        """The endings of the paths in which the patch changes less than its own diffstat lists."""
        return tuple(cut_files(self.prose[patch].encode(), self._diffs(patch)))

    def _diffs(self, patch: str) -> Sequence[FileDiff]:
        as_mail = any(step.file == patch and step.engine == "git_am" for step in self.steps)
        return self._source.files.patch(patch, as_mail=as_mail).files
