"""Where a packaging repository keeps a package's directory."""

from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator

from cve_agent.base.errors import Unsupported

NAME = "{name}"
ROOT = "."
"""The repository is one package, as a dist-git is."""
KNOWN = (f"rpms/{NAME}", f"SPECS/{NAME}", f"SPECS-EXTENDED/{NAME}", ROOT, NAME)


def _pattern(text: str) -> str:
    path = PurePosixPath(text.strip())
    is_inside = not path.is_absolute() and {"..", ".git"}.isdisjoint(path.parts)
    if str(path) != ROOT and not (is_inside and path.name == NAME and "{" not in str(path.parent)):
        raise ValueError(f"must be `{ROOT}` or a path in the repository that ends in /{NAME}")
    return str(path)


Pattern = Annotated[str, AfterValidator(_pattern)]


def locate(
    package: str, patterns: Sequence[str], files_in: Callable[[str], Sequence[str] | None]
) -> str | None:
    """The package's directory, empty for the root. `files_in` lists a directory, if there is one."""
    for pattern in patterns:
        path = "" if pattern == ROOT else pattern.replace(NAME, package)
        files = files_in(path)
        if files is None:
            continue
        # The root may be another package's, and a folder at the top may be no package at all.
        if pattern == ROOT and f"{package}.spec" not in files:
            continue
        if pattern != NAME or any(name.endswith(".spec") or name == ".git" for name in files):
            return path
    return None


def repo_path_of(directory: Path, patterns: Sequence[str]) -> str:
    """The end of `directory` that lies inside its repository; empty if it is a repository of its own."""
    if (directory / ".git").exists():
        return ""
    for pattern in patterns:
        parts = PurePosixPath(pattern.replace(NAME, directory.name)).parts
        # Every folder fits the bare name, so that counts only where it was asked for.
        if parts and directory.parts[-len(parts) :] == parts and (pattern != NAME or ROOT not in patterns):
            return "/".join(parts)
    return ""


def absence(where: object, package: str, patterns: Sequence[str]) -> Unsupported:
    first, *others = [each.replace(NAME, package) for each in patterns if each != ROOT] or [package]
    others += [f"{package}.spec at its top"] if ROOT in patterns else []
    return Unsupported(f"{where} has no directory {', nor '.join(filter(None, [first, ', '.join(others)]))}")
