"""What the spec says of where the build takes its components from. Being wording, it only raises doubt."""

import re
from collections.abc import Iterator
from functools import cached_property

from cve_agent.base.component import Component
from cve_agent.package.components.manifests import Declared
from cve_agent.package.shipping.rewrites import rewritten_in_build
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.plan import Remove, RemoveFound
from cve_agent.package.spec.scripts import BUILDING, Scripts, scripts_of

COMPILED_IN = re.compile(r"\(?(golang|crate)\(|(golang|rust)-.*-devel$")
# With these, the toolchain fetches or rewrites the code that it builds.
_BYPASSES = {
    "Go": re.compile(
        # Of two -mod flags the later wins, also where `sed` turns one into the other.
        r"-mod[= ]+['\"]?(mod|readonly)\b(?![^;&|]*-mod[= ]+['\"]?vendor\b)"
        r"|-(modfile|overlay)\b|\bgo (get|mod (vendor|edit)|work)\b"
    ),
    "crates.io": re.compile(r"\bcargo (update|vendor)\b"),
    "npm": re.compile(r"\b(npm|pnpm|yarn) (ci|i|install|update)\b"),
}


class Building:
    def __init__(self, source: PackageSource) -> None:
        self.source = source
        self._rewrites: dict[str, str | None] = {}

    @cached_property
    def removes_files(self) -> bool:
        steps = (step for build in self.source.spec.builds for step in build.steps)
        return any(isinstance(step, Remove | RemoveFound) for step in steps)

    @cached_property
    def required(self) -> list[str]:
        """The Requires and BuildRequires, without those on the package's own parts."""
        builds = self.source.spec.builds
        own = {name for build in builds for name in build.packages}
        names = (each.name for build in builds for each in (*build.requires, *build.build_requires))
        return [name for name in dict.fromkeys(names) if name.partition("(")[0] not in own]

    def compiled_in(self, ecosystem: str | None) -> Iterator[str]:
        for name in filter(COMPILED_IN.match, self.required):
            if ecosystem in (None, "Go" if "golang" in name else "crates.io"):
                yield f"the build compiles in {name}, whose own dependencies are not in the source"

    def why_replaced(self, copy: Declared) -> str | None:
        """Why the build may take another version than the vendored copy's."""
        needed = (name for name in self.required if COMPILED_IN.match(name))
        if name := next((each for each in needed if copy.component.overlaps(_capability(each))), None):
            return f"the spec depends on {name}, whose version is not known"
        if copy.file not in self._rewrites:
            self._rewrites[copy.file] = rewritten_in_build(self.source, [copy.file])
        return self._rewrites[copy.file]

    def why_unused(self, copy: Declared) -> str | None:
        """Why the build may take other code than the vendored copy's, if of the same version."""
        ecosystem = copy.component.ecosystem
        bypass = _BYPASSES.get(ecosystem or "")
        for line in self._scripts.lines("prep", *BUILDING):
            if bypass and (found := bypass.search(line.text)):
                return f"spec line {line.number} has `{found[0]}`, so the build may not use the vendored code"
        return next(self.compiled_in(ecosystem), None) or self.why_replaced(copy)

    @cached_property
    def _scripts(self) -> Scripts:
        return scripts_of(self.source.spec)


def _capability(requirement: str) -> Component:
    """Of `golang(a.test/b)` or `(crate(c/default) >= 1 with crate(c/default) < 2)`."""
    return Component.parse(requirement.lstrip("(").partition(" ")[0])
