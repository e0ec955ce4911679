"""Replays the new release's %prep, and decides on each patch as it comes."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

from cve_agent.base.errors import CollectionError, InputError, Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.logs import printable
from cve_agent.package.source.package import PackageSource
from cve_agent.package.source.replay import one_directory, replay
from cve_agent.package.source.tree import File, Tree
from cve_agent.package.spec.lines import SpecLines
from cve_agent.package.spec.plan import ApplyPatch, Unpack
from cve_agent.package.spec.removal import comment_of, declarations
from cve_agent.package.spec.scripts import scripts_of
from cve_agent.remedies.backport.explain import head_start
from cve_agent.remedies.backport.overlay import Base, Overlay
from cve_agent.remedies.update.ancestry import Ancestry
from cve_agent.remedies.update.carried import Carried
from cve_agent.remedies.update.fate import Decided, adapted, decide
from cve_agent.remedies.update.request import UpdateRequest
from cve_agent.remedies.update.spread import unpatched_copies
from cve_agent.result import CarriedPatch


@dataclass(frozen=True)
class Accounted:
    name: str
    decided: Decided
    patch: Carried | None = None
    """None if %prep does not apply it."""

    @property
    def report(self) -> CarriedPatch:
        found = self.decided.found
        return CarriedPatch(
            name=self.name,
            fate=self.decided.fate,
            reason=printable(self.decided.reason),
            cves=self.patch.cves if self.patch else cve_ids(self.name),
            hunks=head_start(found.commits) if found else [],
        )


def account(
    old: PackageSource, new: PackageSource, request: UpdateRequest, ancestry: Ancestry | None
) -> list[Accounted]:
    """One entry for each patch that the spec declares. `new` has the new version, and all of them still."""
    declared = declarations(new.spec)
    if stray := next((name for name in (*request.drop, *request.keep) if name not in declared), None):
        raise InputError(f"the package has no patch {stray[:200]!r}; it has {', '.join(declared) or 'none'}")
    shapes = [[[type(step) for step in build.steps] for build in each.spec.builds] for each in (old, new)]
    if shapes[0] != shapes[1]:
        raise Unsupported("its steps depend on the version")
    text = SpecLines(new.spec) if declared else None
    comments = {
        name: "\n".join(text.lines[number - 1] for number in comment_of(text, each)) + f"\n{each.location}"
        for name, each in declared.items()
        if text
    }
    found: dict[str, Accounted] = {}
    for index in range(len(new.spec.builds)):
        for each in _Replay(old, new, index, request, ancestry, comments).run():
            found[each.name] = _agreed(found.setdefault(each.name, each), each)
    for name in declared:
        unapplied = Decided("kept", "%prep does not apply it in this build, so it was not checked")
        found.setdefault(name, Accounted(name, _on_their_word(name, request) or unapplied))
    return list(found.values())


def _agreed(first: Accounted, second: Accounted) -> Accounted:
    outcomes = {(each.decided.fate, each.decided.content) for each in (first, second)}
    if len(outcomes) == 1 or first.decided.fate == "needs_human":
        return first
    if second.decided.fate == "needs_human":
        return second
    reason = "it is applied more than once, or for several architectures, and stands differently"
    return replace(first, decided=Decided("needs_human", reason))


def _on_their_word(name: str, request: UpdateRequest) -> Decided | None:
    if name in request.drop:
        return Decided("dropped", "on the user's word", caveat=f"nothing shows that the release holds {name}")
    return None


@dataclass
class _Replay:
    old: PackageSource
    new: PackageSource
    index: int
    request: UpdateRequest
    ancestry: Ancestry | None
    comments: Mapping[str, str]

    def run(self) -> list[Accounted]:
        steps, tree, found = self.new.spec.builds[self.index].steps, Tree(), []
        for position, step in enumerate(steps):
            files = self.new.files
            if isinstance(step, ApplyPatch):
                base = Base(tree, one_directory(tree, step.directory), scripts_of(self.new.spec))
                patch = self._carried(position, base)
                decided = self._decided(patch, position)
                found.append(Accounted(step.file, decided, patch))
                if decided.fate in ("dropped", "needs_human"):
                    # A work tree is made from the source as this patch met it.
                    tree = tree.copy() if decided.fate == "needs_human" else tree
                    continue
                files = files.having({step.file: decided.content}) if decided.content else files
            try:
                replay(tree, [step], files)
            except Unsupported:
                # The step may need what a patch that is still open would make.
                if not any(each.decided.fate == "needs_human" for each in found):
                    raise
        return self._with_spread(tree, found)

    def _with_spread(self, tree: Tree, found: list[Accounted]) -> list[Accounted]:
        """A CVE stays closed only if the release has not copied the flawed code elsewhere."""
        settled = (each for each in found if each.decided.fate != "needs_human")
        own = (each.patch for each in settled if each.name not in (*self.request.drop, *self.request.keep))
        patches = [patch for patch in own if patch and patch.cves]
        copies = unpatched_copies(tree, patches) if patches and self._old_tree else {}
        reason = "the new file {} has the code that it mends, without the change"
        return [
            replace(each, decided=Decided("needs_human", reason.format(copies[each.name])))
            if each.name in copies
            else each
            for each in found
        ]

    def _carried(self, position: int, base: Base) -> Carried:
        step, was = (each.spec.builds[self.index].steps[position] for each in (self.new, self.old))
        assert isinstance(step, ApplyPatch) and isinstance(was, ApplyPatch)
        files, comment = self.new.files, self.comments.get(step.file, "")
        parsed = files.patch(step.file, as_mail=step.engine == "git_am")
        return Carried(
            step, parsed, files.patch_text(step.file), comment, base, was.file, partial(self._old_file, was)
        )

    def _decided(self, patch: Carried, position: int) -> Decided:
        def later() -> list[Carried]:
            steps = list(enumerate(self.new.spec.builds[self.index].steps))[position + 1 :]
            return [
                self._carried(index, patch.base)
                for index, step in steps
                if isinstance(step, ApplyPatch) and step.directory == patch.step.directory
            ]

        if dropped := _on_their_word(patch.name, self.request):
            return dropped
        try:
            if adaptation := self.request.adaptations.get(patch.name):
                decided = adapted(patch, adaptation)
            else:
                decided = decide(patch, later, self.ancestry, adapt=self.request.adapt)
            if decided.content and self.new.files.read(patch.name) != patch.text:
                raise Unsupported("it has to be refreshed, and is compressed")
        except Unsupported as error:
            decided = Decided("needs_human", str(error))
        return self._kept(patch, decided) if patch.name in self.request.keep else decided

    def _kept(self, patch: Carried, decided: Decided) -> Decided:
        if decided.fate in ("kept", "refreshed"):
            return decided
        if patch.applies or any(map(Overlay(patch.base).taint, patch.paths)):
            return Decided(
                "kept", "on the user's word", caveat=f"{patch.name} is kept, although {decided.reason}"
            )
        return Decided(
            "needs_human", "it cannot be kept as it is, since it does not apply", found=decided.found
        )

    @cached_property
    def _old_tree(self) -> Tree | None:
        """Without the old archives, patches are judged by their own lines alone."""
        steps = self.old.spec.builds[self.index].steps
        last = max(index for index, step in enumerate(steps) if isinstance(step, ApplyPatch | Unpack))
        try:
            return self.old.tree(self.index, last + 1)
        except (CollectionError, Unsupported):
            return None

    def _old_file(self, step: ApplyPatch, path: str) -> File | None:
        tree = self._old_tree
        return tree.file(posixpath.join(tree.expand(step.directory)[0], path)) if tree else None
