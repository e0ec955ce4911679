"""The files that an update adds, edits and deletes, by the profile's conventions."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from cve_agent.base.errors import Unsupported
from cve_agent.package.pins import package_file, repinned
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.locate import read_spec
from cve_agent.remedies.backport.companions import raised_manifests, tied_specs
from cve_agent.remedies.backport.metadata import marked_modified
from cve_agent.remedies.edits import FileEdit
from cve_agent.remedies.update.registration import registered
from cve_agent.remedies.update.request import UpdateRequest

_MAX_COMMITTED_BYTES = 16 << 20
_IGNORE = ".gitignore"


def file_edits(
    old: PackageSource,
    new: PackageSource,
    replaced: Mapping[str, str | None],
    uploads: Sequence[str],
    request: UpdateRequest,
) -> tuple[list[FileEdit], list[str]]:
    """With caveats. `replaced` has the new name of each source or patch that changes, and None if it goes."""
    checkout = old.checkout
    inside = [
        FileEdit(old.spec_name, old.spec.content, new.spec.content),
        *(
            edit
            for was, now in replaced.items()
            if now not in uploads
            for edit in _committed(old, new, was, now)
        ),
        *(
            FileEdit(name, old.files.read(name), data)
            for name, data in repinned(checkout.directory, replaced, new.files.digest).items()
        ),
        *_ignoring(old, {was: now for was, now in replaced.items() if now and now in uploads}),
    ]
    outside, caveats = _outside(old, new, request)
    return [
        *(edit._replace(path=posixpath.join(checkout.repo_path, edit.path)) for edit in inside),
        *(FileEdit(path, checkout.outside[path], data) for path, data in outside.items()),
    ], caveats


def _committed(old: PackageSource, new: PackageSource, was: str, now: str | None) -> Iterator[FileEdit]:
    """A file that git holds, and not the lookaside cache."""
    path = package_file(old.checkout.directory, was)
    before = path.read_bytes() if path else None
    if now is None:
        # Another spec of the directory may still need it.
        others = (each for each in old.checkout.directory.glob("*.spec") if each.name != old.spec_name)
        if path and not any(was.encode() in read_spec(each) for each in others):
            yield FileEdit(was, before, None)
        return
    after = new.files.read(now)
    if before is None:
        raise Unsupported(f"{was} has to change, but it is kept in the lookaside cache")
    if len(after) > _MAX_COMMITTED_BYTES:
        raise Unsupported(
            f"{was} is not pinned, and {now} is too large to commit; pin it in the lookaside cache first"
        )
    if was == now:
        yield FileEdit(was, before, after)
    elif package_file(old.checkout.directory, now):
        raise Unsupported(
            f"{now} is to be added, but the package's directory has it already; move it elsewhere"
        )
    else:
        yield from (FileEdit(now, None, after), FileEdit(was, before, None))


def _ignoring(old: PackageSource, uploads: Mapping[str, str]) -> Iterator[FileEdit]:
    """As `fedpkg new-sources` does, where the file lists the old archives one by one."""
    path = package_file(old.checkout.directory, _IGNORE)
    before = path.read_bytes() if path else b""
    lines, ending = before.splitlines(), b"\r\n" if b"\r\n" in before else b"\n"
    added = [
        line + ending
        for was, now in uploads.items()
        for slash in (b"/", b"")
        if slash + was.encode() in lines and (line := slash + now.encode()) not in lines
    ]
    if added:
        yield FileEdit(_IGNORE, before, before + ending * (not before.endswith(b"\n")) + b"".join(added))


def _outside(
    old: PackageSource, new: PackageSource, request: UpdateRequest
) -> tuple[dict[str, bytes], list[str]]:
    checkout, profile = old.checkout, old.spec.settings.profile
    if profile == "hummingbird":
        reason = f"Update to {request.version}" + f" for {', '.join(request.cves)}" * bool(request.cves)
        reason = f"{', '.join(request.tickets)}: {reason}" if request.tickets else reason
        metadata = marked_modified(checkout, [reason], request.version)
        return {checkout.metadata_path: metadata} if metadata else {}, []
    if profile != "azure-linux":
        return {}, []
    manifests, left = raised_manifests(checkout, old.spec, new.spec)
    registration, unregistered = registered(checkout, old.spec, new.spec)
    tied = dict.fromkeys([*tied_specs(old, "version_release"), *tied_specs(old, "version")])
    ties = [f"CI wants the same Version in {', '.join(tied)}; update it there too"] if tied else []
    return manifests | registration, [*unregistered, *left, *ties]
