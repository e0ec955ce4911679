"""Finds code that a patch mends in a file which the new release adds, where the patch does not reach."""

from collections.abc import Iterator, Sequence

from cve_agent.package.shipping.names import suggested_role
from cve_agent.package.source.tree import MAX_FILE_BYTES, Directory, File, Tree
from cve_agent.package.syntax.languages import family_of, language_of
from cve_agent.remedies.backport.likeness import is_telling
from cve_agent.remedies.backport.upstream import path_of
from cve_agent.remedies.update.carried import Carried

_MIN_TELLING_LINES = 3


def unpatched_copies(tree: Tree, patches: Sequence[Carried]) -> dict[str, str]:
    """By patch, a new file that has the very lines of one of its hunks, as they were before the patch."""
    found: dict[str, str] = {}
    for directory in dict.fromkeys(patch.base.directory for patch in patches):
        own = [patch for patch in patches if patch.base.directory == directory]
        flaws = [(patch.name, family, lines) for patch in own for family, lines in _flawed_lines(patch)]
        families, top = {family for _, family, _ in flaws}, tree.get(directory)
        for path, file in top.walk() if isinstance(top, Directory) else ():
            if type(file) is not File or (family := family_of(path)) not in families or own[0].old_file(path):
                continue
            if file.size <= MAX_FILE_BYTES and suggested_role(path) == "source":
                code = _flat(file.read())
                found |= {name: path for name, kind, lines in flaws if kind == family and lines in code}
    return found


def _flawed_lines(patch: Carried) -> Iterator[tuple[object, bytes]]:
    for diff in patch.diffs:
        if language_of(path := path_of(diff)) and suggested_role(path) == "source":
            for hunk in diff.hunks:
                before, after = (_flat(b"".join(lines)) for lines in (hunk.old, hunk.new))
                telling = sum(is_telling(line.strip()) for line in hunk.old)
                if telling >= _MIN_TELLING_LINES and before not in after:
                    yield family_of(path), before


def _flat(data: bytes) -> bytes:
    return data.translate(None, b" \t\r\n")
