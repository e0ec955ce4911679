"""Whether the functions that patches change account for those that an advisory names.

Each listed function that the copy has must be changed, unless it is
1. exported, and may call a changed one: Go's database adds such callers, and OSV does not say which they are;
2. exported, in a list that was padded through interfaces, whose calls no name shows;
3. a caller of changed helpers, in a package where no listed function is changed;
4. only named in a hunk's heading, which lists are sometimes copied from.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from cve_agent.base.errors import Unsupported
from cve_agent.decisions.scan.references import Ties
from cve_agent.package.components.calls import Function, functions_in, reaching
from cve_agent.package.components.changes import Changed, built_code
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared

# In 99% of the packages of Go's database, people listed no more exported functions than this.
_MOST_LISTED_BY_HAND = 12
# Once the database's analysis passes through `fmt`, it reaches these methods of every type.
_CALLED_BY_FMT = ("String", "Error")
# With fewer changed functions beside it, an unchanged one is more likely a missing part of the fix.
_CHANGED_PER_HEADING = 5


@dataclass(frozen=True)
class Part:
    """A vulnerable package that the copy holds, or all of a component that has no packages."""

    name: str
    folder: str | None
    symbols: tuple[str, ...]

    def holds(self, copy: Declared, path: str) -> bool:
        inner = path.removeprefix(f"{copy.directory}/")
        return self.folder is None or posixpath.dirname(inner).lower() == self.folder.lower()


class Functions:
    def __init__(
        self,
        inventory: Inventory,
        copy: Declared,
        parts: Sequence[Part],
        changes: Sequence[Changed],
        tied: Ties,
    ) -> None:
        self._inventory, self._copy, self._parts = inventory, copy, parts
        self._patches, self._cites_fix = tied.carrying, tied.cites_fix
        self._vulnerable = self._read(is_vulnerable=True)
        edits = {(each.path, each.name) for each in changes}
        self._changed = {each for each in self._vulnerable if (each.path, each.name) in edits}
        self._listed = list(dict.fromkeys(each for part in parts for each in self._named_in(part)))

    def changed_and_listed(self) -> list[str]:
        """Raises Unsupported unless the changes account for every listed function that the copy has."""
        direct = [each for each in self._listed if each in self._changed]
        if not direct and not (self._listed and self._cites_fix):
            raise Unsupported("none of the functions that the advisory names is changed")
        left = [each for part in self._parts for each in self._unexplained(part)]
        if self._cites_fix and len(direct) >= _CHANGED_PER_HEADING * len(left):
            left = [each for each in left if not self._heads_a_hunk(each)]  # 4
        if left:
            raise Unsupported(f"the advisory names {left[0]}, which is not changed in {left[0].path}")
        return list(dict.fromkeys(map(str, direct)))

    def _unexplained(self, part: Part) -> list[Function]:
        listed = [each for each in self._listed if part.holds(self._copy, each.path)]
        edited = [each for each in listed if each in self._changed]
        if not edited:  # 3
            return self._not_calling(
                listed, {each for each in self._changed if part.holds(self._copy, each.path)}
            )
        names = {each.name for each in edited}
        # A second definition of a changed function is for another platform or feature, and is no caller.
        twins = [each for each in listed if each.name in names and each not in self._changed]
        others = [each for each in listed if each.name not in names]
        private = [each for each in others if not each.is_exported]
        public = self._not_calling([each for each in others if each.is_exported], self._changed)  # 1
        is_padded = (
            len(public) > _MOST_LISTED_BY_HAND
            and any(each.name[-1] in _CALLED_BY_FMT for each in public)
            and not all(each.is_exported for each in edited)
        )
        return [*twins, *private, *([] if is_padded else public)]  # 2

    def _heads_a_hunk(self, function: Function) -> bool:
        name = re.escape(function.name[-1].encode())
        heading = re.compile(rb"(?m)^@@ [^@]* @@ func (\([^)]*\) )?%s[(\[]" % name)
        file = self._inventory.source.file(function.path)
        diffs = (version.diff for version in file.history() if version.patch in self._patches) if file else ()
        return any(map(heading.search, diffs))

    def _named_in(self, part: Part) -> Iterator[Function]:
        own = [each for each in self._vulnerable if part.holds(self._copy, each.path)]
        types = {each.owner for each in own}
        for symbol in part.symbols:
            owner, name = ["", *re.split(r"::|\.", symbol)][-2:]
            for each in (each for each in own if each.name[-1] == name):
                is_renamed = (
                    owner
                    and each.owner
                    and owner not in types
                    and part.folder is not None
                    and not each.is_exported
                )
                # A crate's symbol gives the module that exports it, which need not be its own.
                is_free = part.folder is None and not (owner[:1].isupper() or each.owner[:1].isupper())
                if each.owner == owner or is_renamed or is_free:
                    yield each

    def _read(self, *, is_vulnerable: bool) -> list[Function]:
        inventory, copy = self._inventory, self._copy
        return [
            each
            for path in inventory.files_of(copy)
            if any(part.holds(copy, path) for part in self._parts) == is_vulnerable
            for each in functions_in(path, built_code(inventory, copy, path) or b"")
        ]

    @cached_property
    def _others(self) -> list[Function]:
        return self._read(is_vulnerable=False)

    def _not_calling(self, functions: Sequence[Function], callees: set[Function]) -> list[Function]:
        """The module's other packages are read only if a call may lead through them."""
        near = reaching(callees, self._vulnerable)
        if near.issuperset(functions):
            return []
        far = reaching(callees, [*self._vulnerable, *self._others])
        return [each for each in functions if each not in far]
