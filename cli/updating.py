"""An update of one package directory, from what the user typed."""

import filecmp
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click

from cli.directory import change_directory, require_spec
from cli.fix_options import cves_of, fixes_at, repository_at
from cli.options import DirectoryFlags
from cve_agent.base.errors import InputError
from cve_agent.base.files import write_whole
from cve_agent.base.identifiers import cve_ids
from cve_agent.decisions.updated import update_result
from cve_agent.package.patches.mail import message_of
from cve_agent.package.pins import Pin
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.update.prepare import Update, prepare_update
from cve_agent.remedies.update.request import Flaw, UpdateRequest
from cve_agent.result import CollectionRecord, InvestigationResult
from cve_agent.services.forges.fix import Fix
from cve_agent.settings import Settings, load_settings

_log = logging.getLogger("cve_agent.update")


@dataclass(frozen=True)
class Typed(DirectoryFlags):
    version: str
    cves: tuple[str, ...]
    places: tuple[str, ...]
    advisories: tuple[Path, ...]
    archives: tuple[Path, ...]
    upstream: str | None
    drop: tuple[str, ...]
    keep: tuple[str, ...]


def update_directory(typed: Typed) -> InvestigationResult:
    _check_usage(typed)
    settings = load_settings(typed.config).for_directory(typed.directory, typed.profile)
    fixes, cves = fixes_at(typed.places, settings), cves_of(typed.cves)
    repository = repository_at(typed.upstream, settings)
    fixes = tuple(replace(fix, repository=repository) for fix in fixes)
    request = UpdateRequest(
        version=re.sub(r"^[vV](?=[0-9])", "", typed.version.strip()),
        flaws=tuple(_flaws(cves, fixes)),
        archives=typed.archives,
        repository=repository,
        adapt=settings.backport.adapt,
        drop=tuple(Path(name).name for name in typed.drop),
        keep=tuple(Path(name).name for name in typed.keep),
    )
    uploads: dict[Path, Path] = {}

    def decide(source: PackageSource) -> InvestigationResult:
        records: list[CollectionRecord] = []
        asked = _completed(request, typed, source, settings, records)
        update = prepare_update(source, asked)
        uploads.update(_to_copy(update.uploads, source) if typed.writing else {})
        if typed.hand_off:
            _hand_off(source, asked, update, typed, typed.hand_off)
        return update_result(source, asked, update, records)

    result = change_directory(typed.directory, decide, settings, typed.writing)
    if typed.writing and result.file_actions:
        for place, path in uploads.items():
            with path.open("rb") as file:
                write_whole(place, iter(partial(file.read, 1 << 20), b""))
            _log.info("%s is beside the spec, to be uploaded; do not commit it", place.name)
    return result


def _flaws(cves: Sequence[str], fixes: tuple[Fix, ...]) -> Iterator[Flaw]:
    """Of several CVEs, a fix is that of the ones that its name or message gives."""
    named = {fix: set(cve_ids(f"{fix.origin} {message_of(fix.patch)}")) & set(cves) for fix in fixes}
    for cve in cves:
        own = tuple(fix for fix in fixes if cve in named[fix] or not named[fix])
        is_known = len(cves) == 1 or any(cve in each for each in named.values())
        yield Flaw(cve, own, doubt=None if is_known else "nothing says which of the CVEs it is for")


def _check_usage(typed: Typed) -> None:
    if typed.hand_back and typed.hand_off:
        raise click.UsageError("Give --hand-off or --hand-back, not both.")
    if (typed.places or typed.advisories) and not typed.cves:
        raise click.UsageError("--fix and --advisories show that a CVE is closed; name it with --cve.")
    if both := set(typed.drop) & set(typed.keep):
        raise click.UsageError(f"{min(both)} is given to both --drop and --keep.")
    if len({path.name for path in typed.archives}) < len({path.resolve() for path in typed.archives}):
        raise click.UsageError("Two files that --archive names have the same name.")
    require_spec(typed.directory)
    if typed.hand_off:
        from cve_agent.remedies.backport.manual.hand_off import require_unused

        require_unused(typed.hand_off)


def _completed(
    request: UpdateRequest,
    typed: Typed,
    source: PackageSource,
    settings: Settings,
    records: list[CollectionRecord],
) -> UpdateRequest:
    """With what depends on the package. Its modules load only when needed, as start-up time counts."""
    request = replace(request, download=partial(_download, source, settings))
    if request.flaws and (typed.advisories or not typed.archives):
        from cli.update_ranges import with_ranges

        request = with_ranges(request, typed.advisories, source, settings, records)
    if typed.hand_back:
        from cve_agent.remedies.update.by_hand import read_adaptations

        request = replace(request, adaptations=read_adaptations(typed.hand_back, source, request))
    return request


def _download(source: PackageSource, settings: Settings, url: str) -> tuple[Path, str]:
    from cve_agent.decisions.origin import origin_of
    from cve_agent.remedies.update.download import Downloads

    upstream = origin_of(source, settings.forges).upstream
    limits = (settings.packaging.max_download_mib, settings.source.cache_mib)
    return Downloads(upstream, source.spec.builds[0].url, settings.forges, settings.retry, *limits)(url)


def _hand_off(
    source: PackageSource, request: UpdateRequest, update: Update, typed: Typed, directory: Path
) -> None:
    from cli.by_hand import as_argument, hand_back_command
    from cve_agent.remedies.update.by_hand import hand_off

    repeated = {
        "--cve": typed.cves,
        "--archive": typed.archives,
        "--advisories": typed.advisories,
        "--drop": typed.drop,
        "--keep": typed.keep,
        "--fix": tuple(map(as_argument, typed.places)),
    }
    words = [word for flag, values in repeated.items() for value in values for word in (flag, value)]
    flags = {
        "--upstream": typed.upstream and as_argument(typed.upstream),
        "--profile": typed.profile,
        "--config": typed.config,
        "--hand-back": directory,
    }
    last = "--write" if typed.write else "--commit"
    command = hand_back_command(["update", typed.directory, "--to", request.version, *words], flags, last)
    notes = hand_off(source, request, update.open_patches, directory, command)
    for note in notes:
        _log.info("handed off; start with %s", note)
    if not notes:
        _log.warning("nothing was handed off: no patch has a hunk for a person to adapt")


def _to_copy(uploads: Mapping[str, Path], source: PackageSource) -> dict[Path, Path]:
    """Beside the spec, rpmbuild and the upload tool find them. Only what the lookaside has is replaced."""
    copies = {}
    for name, path in uploads.items():
        place = source.checkout.directory / name
        if not os.path.lexists(place) or _matches(place, source.files.pins.get(name)):
            copies[place] = path
        elif not (place.is_file() and filecmp.cmp(place, path, shallow=False)):
            raise InputError(f"{place} is not the new archive, and would be built in its place; remove it")
    return copies


def _matches(path: Path, pin: Pin | None) -> bool:
    if pin is None or not path.is_file():
        return False
    with path.open("rb") as file:
        return pin.matches(file)
