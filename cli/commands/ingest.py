from pathlib import Path
from typing import Any

import click

from cli import knowledge, options


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True))
@knowledge.embed_option
@options.output_option
@knowledge.data_dir_option
@options.config_option
@options.workspace_option
@options.blocks_option
def command(files: tuple[str, ...], output: Path | None, **flags: Any) -> None:
    """Load advisories (PDF, HTML, text) and feed files (NVD, KEV, OSV, CVE, EPSS).

    Feed files may be compressed, in a zip or tar, or in a folder.
    """
    from flows.ingest import ingest

    knowledge.finish_update(knowledge.run_flow(ingest, files=list(files), **flags), output)
