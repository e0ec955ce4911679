"""`update`: moves one package directory to a later release."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from cli import options

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("update")
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--to", "version", required=True, metavar="VERSION", help="The release to move to.")
@click.option("--cve", "cves", multiple=True, metavar="ID", help="A CVE that it closes. Repeat it for more.")
@click.option(
    "--fix",
    "places",
    multiple=True,
    metavar="URL_OR_FILE",
    help="The upstream fix, to be found in the new source. Repeat it, in apply order.",
)
@click.option(
    "--advisories",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="OSV, CVE or NVD records with the CVEs' ranges. Default: the feeds, unless --archive is given.",
)
@click.option(
    "--archive",
    "archives",
    multiple=True,
    type=_FILE,
    help="A source file of the new release. Default: it is downloaded from the spec's Source URL.",
)
@click.option(
    "--upstream",
    metavar="DIR_OR_URL",
    help="A clone of upstream's repository, or its URL. Its tags verify the archive and account for patches.",
)
@click.option("--drop", multiple=True, metavar="PATCH", help="Your word that this patch is no longer needed.")
@click.option("--keep", multiple=True, metavar="PATCH", help="Your word that this patch is to stay.")
@options.write_option
@options.commit_option
@options.hand_off_option
@options.hand_back_option
@options.profile_option
@options.config_option
@options.output_option
def command(output: Path | None, **given: Any) -> None:
    """Move one package directory to a later release, with no ticket, Prefect or model."""
    from cli.updating import Typed, update_directory

    with options.rare_garbage_collection():
        options.emit(update_directory(Typed(**given)).model_dump_json(indent=2), output)
