"""--hand-off and --hand-back, as `backport` and `run` share them."""

import logging
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cve_agent.base.errors import InputError, Unsupported
from cve_agent.base.scratch import APPLICATION
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.packager import PRODUCT, packager_of
from cve_agent.remedies.backport.manual.hand_back import read_adaptation
from cve_agent.remedies.backport.manual.hand_off import hand_off
from cve_agent.remedies.backport.manual.record import NOTE, HandOff, WorkTree
from cve_agent.remedies.backport.outcome import Request
from cve_agent.result import InvestigationResult
from cve_agent.services.forges.fix import Fix, is_url
from cve_agent.settings import Settings

_log = logging.getLogger("cve_agent.backport")


def hand_back_command(words: Sequence[object], options: Mapping[str, object], last: str) -> str:
    """It is typed in the work tree, so paths are absolute."""
    given = (each for name, value in options.items() if value for each in (name, value))
    parts = (each.resolve() if isinstance(each, Path) else each for each in (*words, *given))
    return shlex.join([APPLICATION, *map(str, parts), last])


def as_argument(place: str) -> str | Path:
    """Of a URL or a path that was typed, for `hand_back_command`."""
    return place if is_url(place) else Path(place)


def has_work(result: InvestigationResult) -> bool:
    """The verdict stands without a work tree, so a reason not to make one is only a warning."""
    if result.backport and (result.backport.head_start or result.file_actions):
        return True
    _log.warning("nothing was handed off: the result has no hunk for a person to adapt")
    return False


def offer(
    source: PackageSource, request: Request, result: InvestigationResult, directory: Path, command: str
) -> None:
    try:
        hand_off(source, request, result, directory, command)
    except Unsupported as reason:
        _log.warning("nothing was handed off: %s", reason)
    else:
        _log.info("handed off; start with %s", directory / NOTE)


def returned(tree: WorkTree, record: HandOff, package: Path | None, settings: Settings) -> Request:
    """The request that was handed off, with the person's work. `package` has their git settings."""
    try:
        person = packager_of(settings.build, package)
    except Unsupported as error:
        raise InputError(str(error)) from None
    adaptation = read_adaptation(tree, record, None if person == PRODUCT else person)
    request = record.request
    fixes = tuple(_readable(fix, settings) for fix in request.fixes)
    return replace(request, fixes=fixes, adapt=settings.backport.adapt, adaptation=adaptation)


def with_next_step(result: InvestigationResult, tree: WorkTree) -> InvestigationResult:
    if result.file_actions or not (result.backport and result.backport.head_start):
        return result
    return result.revised(next_step=f"Mend that in {tree.path}, and hand it back again.")


def _readable(fix: Fix, settings: Settings) -> Fix:
    if not is_url(fix.origin):
        return fix
    from cve_agent.base.credentials import Credentials
    from cve_agent.services.forges.client import Forges

    forges = Forges(settings.forges, Credentials(), settings.retry)
    return replace(fix, read_file=forges.file_reader(fix.origin))
