"""The files outside a package's directory that its change reads, and those of them that belong to it."""

import re
from collections.abc import Mapping

MANIFEST_FOLDER = "toolkit/resources/manifests/package"
MANIFESTS = {
    f"{MANIFEST_FOLDER}/{kind}_{architecture}.txt": architecture
    for kind in ("pkggen_core", "toolchain")
    for architecture in ("aarch64", "x86_64")
}
"""Azure Linux's lists of its toolchain's binary packages, each with its architecture."""
TIES = "toolkit/scripts/check_entangled_specs.py"
REGISTRATIONS = "cgmanifest.json"
"""Azure Linux's list of each package's version and download address. Only an update changes it."""
SHARED = (*MANIFESTS, TIES, REGISTRATIONS)
"""They are every package's, and a checkout may well lack them."""
SPEC_FOLDERS = ("SPECS", "SPECS-EXTENDED", "SPECS-SIGNED")


def metadata_path_of(repo_path: str) -> str | None:
    """Only Hummingbird's layout has metadata."""
    folder, _, package = repo_path.rpartition("/")
    return f"metadata/{package}.json" if folder == "rpms" else None


def outside_paths(repo_path: str) -> tuple[str, ...]:
    """All that the layout may have."""
    if metadata := metadata_path_of(repo_path):
        return (metadata,)
    return SHARED if repo_path.rpartition("/")[0] in SPEC_FOLDERS else ()


def companion_paths(repo_path: str, outside: Mapping[str, bytes]) -> list[str]:
    """Those that belong to the package: they are part of its state, and a backport writes no others.

    Only the shared files have to be in `outside`.
    """
    if metadata := metadata_path_of(repo_path):
        return [metadata]
    manifests = [path for path in MANIFESTS if path in outside]
    # All or none, because one may list only subpackages.
    is_listed = any(_lists(outside[path], repo_path.rpartition("/")[2]) for path in manifests)
    return manifests if is_listed else []


def _lists(manifest: bytes, package: str) -> bool:
    """By the directory's name, since a state is taken without evaluating the spec."""
    name = re.sub("^python-", "python3?-", "-".join(map(re.escape, package.split("-"))))
    line = rf"^\ufeff?{name}(?:-debuginfo)?-[^-\n]+-[^-\n]+$"
    return re.search(line, manifest.decode(errors="surrogateescape"), re.MULTILINE) is not None
