"""Hands each patch that needs a person off in a work tree of its own, and reads what they made of it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cve_agent.base.errors import InputError, Unsupported
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.packager import PRODUCT, packager_of
from cve_agent.remedies.backport.manual.hand_back import read_adaptation
from cve_agent.remedies.backport.manual.hand_off import make_work_tree
from cve_agent.remedies.backport.manual.note import update_note
from cve_agent.remedies.backport.manual.partial import apply_what_fits
from cve_agent.remedies.backport.manual.record import NOTE, Packaged, Subject, WorkTree
from cve_agent.remedies.update.request import UpdateRequest
from cve_agent.remedies.update.stack import Accounted
from cve_agent.services.forges.fix import Adaptation


def hand_off(
    source: PackageSource, request: UpdateRequest, patches: Sequence[Accounted], directory: Path, command: str
) -> list[Path]:
    """The note of each work tree. `command` is the one that hands them all back."""
    notes = []
    for each in patches:
        assert each.decided.found
        done, place = apply_what_fits(each.decided.found), directory / each.name.removesuffix(".patch")
        subject = Subject(package=_target(source, request), patch=each.name)
        make_work_tree(
            place, done, subject, partial(update_note, each.report, request.version, done, command=command)
        )
        notes.append(place / NOTE)
    return notes


def read_adaptations(directory: Path, source: PackageSource, request: UpdateRequest) -> dict[str, Adaptation]:
    """Raises InputError if a work tree is unfinished, or is of another package or release."""
    trees = [WorkTree(path.parent.resolve()) for path in sorted(directory.glob("*/.git"))]
    if not trees:
        raise InputError(f"{directory} is not a folder that `update --hand-off` made")
    try:
        person, target = (
            packager_of(source.spec.settings, source.checkout.directory),
            _target(source, request),
        )
    except Unsupported as error:
        raise InputError(str(error)) from None
    adaptations = {}
    for tree in trees:
        record = tree.record("update")
        if record.package != target:
            was = f"{record.package.name} {record.package.version}"
            raise InputError(
                f"{tree.path} was handed off for {was}, or for other patches than the package has now"
            )
        if record.patch and record.patch not in (*request.drop, *request.keep):
            adaptations[record.patch] = read_adaptation(tree, record, None if person == PRODUCT else person)
    return adaptations


def _target(source: PackageSource, request: UpdateRequest) -> Packaged:
    return Packaged.of(source).model_copy(update={"version": request.version})
