"""How dulwich fails on a repository that is damaged or of an unknown format."""

import zlib
from pathlib import Path

from dulwich.errors import ChecksumMismatch, FileFormatException
from dulwich.repo import UnsupportedExtension, UnsupportedVersion

from cve_agent.base.errors import CollectionError

GIT_FAULTS = (
    OSError,
    KeyError,
    ValueError,
    ChecksumMismatch,
    FileFormatException,
    UnsupportedExtension,
    UnsupportedVersion,
    zlib.error,
)


def unreadable(folder: Path, error: Exception) -> CollectionError:
    cause = error.strerror if isinstance(error, OSError) else "it is damaged, or of an unknown format"
    return CollectionError(f"the git history of {folder} cannot be read: {cause}")
