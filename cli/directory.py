"""A change to one package directory, with no ticket, Prefect or model."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cli.options import Writing
from cve_agent.base.errors import InputError
from cve_agent.base.logs import log_scope
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.write import prepare_and_write, warn_if_cut_short
from cve_agent.reporting.update_text import update_lines
from cve_agent.result import InvestigationResult
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.local import checkout_of
from cve_agent.settings import Settings

_log = logging.getLogger("cve_agent.backport")

Judge = Callable[[PackageSource], InvestigationResult]


def require_spec(directory: Path) -> None:
    if not any(directory.glob("*.spec")):
        raise InputError(f"{directory} holds no spec file; name the package's own directory")


def opened(directory: Path, settings: Settings) -> PackageSource:
    return PackageSource(checkout_of(directory, settings.packaging), settings.build, settings.source)


def change_directory(
    directory: Path, decide: Judge, settings: Settings, writing: Writing
) -> InvestigationResult:
    def prepare(checkout: PackageCheckout) -> InvestigationResult:
        with PackageSource(checkout, settings.build, settings.source) as source:
            return decide(source)

    read = partial(checkout_of, directory, settings.packaging)
    checkout = read()
    with log_scope(None, checkout.name):
        if writing == "commit":
            result = _commit(read, prepare, settings)
        elif writing == "write":
            result = prepare_and_write(read, prepare)
        else:
            warn_if_cut_short(checkout)
            result = prepare(checkout)
        # Not before the write: a log kept in the package directory would count as an edit.
        _log.info("%s: %s", result.status, result.summary)
        for line in update_lines(result.update) if result.update else ():
            _log.info("%s", line)
        for warning in result.warnings:
            _log.warning("%s", warning)
        _log.info("next: %s", result.next_step)
    return result


def _commit(
    read: Callable[[], PackageCheckout],
    prepare: Callable[[PackageCheckout], InvestigationResult],
    settings: Settings,
) -> InvestigationResult:
    # Imported here, so that a run without a commit starts without the git library.
    from cve_agent.package.spec.packager import packager_of
    from cve_agent.remedies.backport.commit import prepare_and_commit

    return prepare_and_commit(read, prepare, packager_of(settings.build, read().directory))[0]
