"""Which functions of one vendored copy some of the package's patches have changed for good."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

from cve_agent.base.errors import Unsupported
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared
from cve_agent.package.shipping.go_constraints import builds_on_linux
from cve_agent.package.shipping.names import suggested_role
from cve_agent.package.source.tree import File
from cve_agent.package.syntax.languages import language_of
from cve_agent.package.syntax.outline import Code, Name, outline

_TEST_MODULES = {"test", "tests"}


@dataclass(frozen=True)
class Changed:
    path: str
    name: Name
    before: Code
    """Empty for what the patches add."""
    after: Code


def built_code(inventory: Inventory, copy: Declared, path: str) -> bytes | None:
    """None for a test, a document, another system's code, and a language with no grammar."""
    inner = path.removeprefix(f"{copy.directory}/")
    is_go = path.endswith(".go")
    if not language_of(path) or not (is_go or suggested_role(inner) == "source"):
        return None
    file = inventory.source.file(path)
    data = file.read() if file else None
    return None if data is None or (is_go and not builds_on_linux(path, data)) else data


def changes(inventory: Inventory, copy: Declared, patches: Collection[str]) -> list[Changed]:
    """Raises Unsupported if another patch takes back any of them, or a file cannot be read."""
    found: list[Changed] = []
    for path, applied in inventory.patched_in(copy).items():
        file = inventory.source.file(path)
        if file and not set(applied).isdisjoint(patches) and built_code(inventory, copy, path) is not None:
            found += _in_file(path, file, patches)
    return [each for each in found if _TEST_MODULES.isdisjoint(each.name[:-1])]


def _in_file(path: str, file: File, patches: Collection[str]) -> Iterator[Changed]:
    history = list(file.history())[::-1]
    outlines = [outline(path, version.read()) for version in history]
    if history[0].patch:
        outlines.insert(0, {})
    makers = [version.patch for version in history[len(history) + 1 - len(outlines) :]]
    for name in dict.fromkeys(name for each in outlines for name in each):
        states = [each.get(name, Code()) for each in outlines]
        steps = [
            (patch, before, after)
            for patch, (before, after) in zip(makers, pairwise(states), strict=True)
            if before.flow != after.flow
        ]
        own = [index for index, (patch, _, _) in enumerate(steps) if patch in patches]
        if not own:
            continue
        before = steps[own[0]][1]
        made: Counter[bytes] = Counter()
        for patch, old, new in steps[own[0] :]:
            change = Counter(new.lines)
            change.subtract(old.lines)
            if patch in patches:
                made.update(change)
            elif new.flow == before.flow or _opposes(change, made):
                raise Unsupported(f"{patch} takes back a part of the change to {path}")
        if states[-1].flow not in (before.flow, states[0].flow):
            yield Changed(path, name, before, states[-1])


def _opposes(change: Counter[bytes], made: Counter[bytes]) -> bool:
    """Whether it removes a line that was added, or restores one that was removed. Brackets come and go."""
    return any(count * made[line] < 0 and re.search(rb"\w", line) for line, count in change.items())
