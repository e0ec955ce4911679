"""Package directories on this machine."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.files import digest_of
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.lookaside import Lookasides
from cve_agent.services.packaging.settings import PackagingSettings

# Larger files are archives, which `sources` pins; size and time stand in for reading them.
_MAX_HASHED_BYTES = 1024 * 1024


def checkout_of(directory: Path, settings: PackagingSettings) -> PackageCheckout:
    """`<root>/rpms/<name>` belongs to the repository at `<root>`; any other directory is its own."""
    directory = directory.resolve()
    if directory.parent.name == "rpms" and not (directory / ".git").exists():
        return _checkout_in(directory.parent.parent, directory.name, settings)
    return PackageCheckout(
        directory.name, directory, "", lookaside=Lookasides(directory.name, None, settings)
    )


def _checkout_in(root: Path, package: str, settings: PackagingSettings) -> PackageCheckout:
    path = root / "metadata" / f"{package}.json"
    try:
        metadata = path.read_bytes() if path.exists() else None
    except OSError as error:
        raise CollectionError(f"{path} cannot be read: {error.strerror}") from None
    repo_path = f"rpms/{package}"
    lookaside = Lookasides(package, metadata, settings)
    return PackageCheckout(package, (root / repo_path).resolve(), repo_path, metadata, lookaside=lookaside)


class LocalPackaging:
    """A folder that holds rpms/ and metadata/, such as a workspace. It is only read."""

    def __init__(self, root: Path, settings: PackagingSettings) -> None:
        self._root = root
        self._settings = settings

    def state(self, package: str) -> str | None:
        checkout = _checkout_in(self._root, package, self._settings)
        if not checkout.directory.is_dir():
            return None
        try:
            return digest_of(checkout.metadata, _folder_state(checkout.directory))
        except OSError as error:
            raise CollectionError(f"{error.filename} cannot be read: {error.strerror}") from None

    @contextmanager
    def checkout(self, package: str) -> Iterator[PackageCheckout]:
        checkout = _checkout_in(self._root, package, self._settings)
        if not checkout.directory.is_dir():
            raise Unsupported(f"the workspace has no directory {checkout.repo_path}")
        yield checkout


def _folder_state(folder: Path, depth: int = 3) -> dict[str, object]:
    """Specs and patches lie at the top; the depth keeps an unpacked source tree from being read whole."""
    state: dict[str, object] = {}
    for path in folder.iterdir():
        status = path.lstat()
        if path.is_file() and not path.is_symlink() and status.st_size <= _MAX_HASHED_BYTES:
            state[path.name] = hashlib.sha256(path.read_bytes()).hexdigest()
        elif path.is_dir() and not path.is_symlink():
            state[path.name] = _folder_state(path, depth - 1) if depth > 1 and path.name != ".git" else None
        else:
            state[path.name] = (status.st_size, status.st_mtime_ns)
    return state
