"""`scan`: the open vulnerabilities of what packages bundle. It runs without Prefect."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from cli import knowledge, options

T = TypeVar("T")
_log = logging.getLogger("cve_agent.scan")
_SECONDS_BETWEEN_LINES = 10


@click.command()
@click.argument(
    "folders",
    metavar="DIR...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option(
    "--advisories",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="OSV, CVE or NVD records in a file, archive or folder; repeats. Default: the knowledge base.",
)
@click.option(
    "--report",
    "reports",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A JSON report of Grype, Trivy or OSV-Scanner, whose findings are sorted too; repeats.",
)
@click.option("--offline", is_flag=True, help="Ask neither OSV, a forge nor a lookaside cache.")
@options.profile_option
@options.workspace_option
@click.option(
    "--file-tickets", is_flag=True, help="Write a workspace ticket for each affected or unknown CVE, once."
)
@options.output_option
@knowledge.data_dir_option
@options.config_option
def command(config: Path | None, output: Path | None, **given: Any) -> None:
    """Find the open CVEs of what packages bundle. DIR is a package, or a tree of them."""
    from cve_agent.base.credentials import Credentials
    from cve_agent.reporting.scan_text import terminal_text
    from cve_agent.scan.run import Request, open_scan
    from cve_agent.scan.tickets import with_tickets
    from cve_agent.settings import load_settings

    request = Request(**given)
    settings = load_settings(config, request.workspace)
    with open_scan(request, settings, Credentials()) as scan:
        result = scan.result([scan.package(target) for target in _with_progress(scan.targets)])
    if request.file_tickets and request.workspace:
        result = with_tickets(result, request.workspace, settings)
    options.emit_parts(result.json, output)
    click.echo(terminal_text(result), err=True)
    raise SystemExit(1 if result.head.failures else 0)


def _with_progress(targets: Sequence[T]) -> Iterator[T]:
    """A bar on a terminal, and now and then a line in a log."""
    is_hidden, logged = not sys.stderr.isatty() or len(targets) == 1, time.monotonic()
    with click.progressbar(
        targets, label="Packages", show_pos=True, file=sys.stderr, hidden=is_hidden
    ) as bar:
        for done, target in enumerate(bar):
            if is_hidden and time.monotonic() - logged >= _SECONDS_BETWEEN_LINES:
                logged = time.monotonic()
                _log.info("%d of %d packages", done, len(targets))
            yield target
