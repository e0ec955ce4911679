"""Puts the fitted commits into named patch files, as the distribution would."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.attributes import attribute_paths
from cve_agent.package.patches.programs import Rejected, run_engine
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.conventions import conventions_of
from cve_agent.package.spec.plan import Slot
from cve_agent.remedies.backport.accept import Fitted
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.overlay import Overlay
from cve_agent.remedies.backport.patch_file import PatchFile
from cve_agent.remedies.backport.patch_name import (
    Pattern,
    free_name,
    numbered_name,
    pattern_of,
    patterned_stem,
)
from cve_agent.result import PatchReport

_MOVE = re.compile(rb"^(?:rename|copy) from ", re.MULTILINE)
_MAIL_START = b"From " + b"0" * 40 + b" Mon Sep 17 00:00:00 2001\n"


class NewFile(NamedTuple):
    name: str
    owner: Request
    patches: Sequence[PatchFile]

    @property
    def content(self) -> bytes:
        return _joined(self.patches)

    @property
    def reports(self) -> list[PatchReport]:
        return [patch.report(self.name) for patch in self.patches]


def new_files(source: PackageSource, slot: Slot, members: Sequence[tuple[Request, Fitted]]) -> list[NewFile]:
    """In apply order."""
    spec = source.spec
    taken = {path.name for path in source.checkout.directory.iterdir()}
    style = conventions_of(spec.settings).patch_names
    if style == "numbered":
        return list(_numbered(slot, members, taken))
    taken |= {each.file for build in spec.builds for each in (*build.patches, *build.sources)}
    pattern = pattern_of(spec.builds[0]) if style == "neighbours" else Pattern()
    files: list[NewFile] = []
    before = Overlay(members[0][1].point.overlays[0].base)
    for request, fitted in members:
        after = fitted.point.overlays[0]
        # A file that is named for the CVE holds the whole fix.
        whole = not pattern.by_subject and _apply_as_one(fitted.patches, slot, before, after)
        for patches in [fitted.patches] if whole else [[patch] for patch in fitted.patches]:
            name = free_name(
                patterned_stem(pattern, spec.builds[0], len(files), request.cves, patches[0]), taken
            )
            files.append(NewFile(name, request, patches))
            taken.add(name)
        before = after
    return files


def _numbered(slot: Slot, members: Sequence[tuple[Request, Fitted]], taken: set[str]) -> Iterator[NewFile]:
    owned = [(request, patch) for request, fitted in members for patch in fitted.patches]
    for number, (request, patch) in enumerate(owned, slot.number):
        name = numbered_name(number, request.cves[0], request.title, patch.commit)
        if name in taken:
            raise Unsupported(f"the package directory already has a file named {name}")
        yield NewFile(name, request, [patch])


def _joined(patches: Sequence[PatchFile]) -> bytes:
    if len(patches) == 1:
        return patches[0].content
    mails = (patch.content for patch in patches)
    return b"\n".join(mail if mail.startswith(b"From ") else _MAIL_START + mail for mail in mails)


def _apply_as_one(patches: Sequence[PatchFile], slot: Slot, before: Overlay, after: Overlay) -> bool:
    """Whether the spec's own program makes of one file with several commits what it made of each in turn."""
    # Within one file, the programs disagree on which version of a file is renamed or copied.
    if len(patches) < 2 or any(_MOVE.search(patch.content) for patch in patches):
        return False
    paths = list(after.changed)
    old, new, attributes = (
        {path: data for path in wanted if (data := overlay.read(path)) is not None}
        for overlay, wanted in ((before, paths), (after, paths), (before, attribute_paths(paths)))
    )
    try:
        return (
            run_engine(slot.engine, old, [_joined(patches)], strip=slot.strip, attributes=attributes) == new
        )
    except Rejected:
        return False
