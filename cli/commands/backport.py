"""`backport`: fits upstream commits to one package directory."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from cli.options import config_option, emit, output_option, profile_option
from cve_agent.package.spec.settings import ProfileName


@click.command("backport")
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--cve", required=True, metavar="ID", help="The CVE that the fix is for.")
@click.option(
    "--fix",
    "places",
    required=True,
    multiple=True,
    metavar="URL_OR_FILE",
    help="A commit or pull request URL, or a patch file. Repeat it, in apply order.",
)
@click.option(
    "--upstream",
    metavar="DIR_OR_URL",
    help="A clone of the repository that the fix is from, or its URL. Its history places more fixes.",
)
@click.option("--summary", default="", help="A few words on the flaw, for the patch's file name.")
@click.option("--write", is_flag=True, help="Apply the change to the package directory and its metadata.")
@profile_option
@config_option
@output_option
def command(
    directory: Path,
    cve: str,
    places: tuple[str, ...],
    upstream: str | None,
    summary: str,
    write: bool,
    profile: ProfileName | None,
    config: Path | None,
    output: Path | None,
) -> None:
    """Prepare a backport in one package directory, with no ticket, Prefect or model."""
    with _rare_garbage_collection():
        from cli.backporting import backport_directory
        from cve_agent.settings import load_settings

        settings = load_settings(config).for_directory(directory, profile)
        result = backport_directory(
            directory, cve, places, settings, upstream=upstream, summary=summary, write=write
        )
        emit(result.model_dump_json(indent=2), output)


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """Modules and the source tree live until exit. Searching them for garbage takes a quarter of a run."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.freeze()  # With unfreeze, this ages every object, so that no collection is due at once.
        gc.set_threshold(*thresholds)
        gc.unfreeze()
