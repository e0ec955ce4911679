"""Finds and reads a package's spec and the files that it includes."""

from pathlib import Path

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.unknown import shown

MAX_BYTES = 4 * 2**20


def find_spec(directory: Path, package: str | None = None) -> Path:
    """The spec named like the package, or else the only one."""
    specs = sorted(path for path in directory.glob("*.spec") if path.is_file())
    named = [path for path in specs if path.stem == (package or directory.resolve().name)]
    if named or len(specs) == 1:
        return (named or specs)[0]
    found = f"several specs ({shown(', '.join(path.name for path in specs))})" if specs else "no spec"
    raise Unsupported(f"the directory {shown(directory.resolve().name)} holds {found}")


def read_spec(path: Path) -> bytes:
    name = shown(path.name)
    try:
        if path.is_symlink() and not path.resolve().is_relative_to(path.parent.resolve()):
            raise Unsupported(f"{name} is a link that leaves the package directory")
        if not path.is_file():
            raise Unsupported(f"there is no file {name}")
        with path.open("rb") as file:
            return within_limit(file.read(MAX_BYTES + 1), name)
    except OSError as error:
        raise Unsupported(f"{name} cannot be read: {error.strerror}") from None
    except RuntimeError:
        raise Unsupported(f"{name} is a link to itself") from None


def within_limit(content: bytes, name: str) -> bytes:
    if len(content) > MAX_BYTES:
        raise Unsupported(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    return content
