from pathlib import Path
from typing import Any

import click

from cli import knowledge, options
from cve_agent.triage.settings import DEFAULT_FINDINGS, MAX_RESULTS


@click.command()
@click.argument("text", nargs=-1)
@click.option(
    "--dependencies",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A lock file, SBOM or package directory to scan; repeats. A file that TEXT names is scanned too.",
)
@click.option("--offline", is_flag=True, help="Use only the knowledge base: no feed and no model.")
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_RESULTS),
    default=DEFAULT_FINDINGS,
    show_default=True,
    help="Matches to list, beside the CVEs that are named or hit a dependency.",
)
@options.output_option
@knowledge.data_dir_option
@options.config_option
@options.workspace_option
@options.blocks_option
def command(text: tuple[str, ...], dependencies: tuple[Path, ...], output: Path | None, **flags: Any) -> None:
    """Rank the vulnerabilities that TEXT is about: CVE ids, products, vendors, a flaw or a lock file."""
    from cve_agent.triage.query import split_files
    from flows.triage import triage

    question, named = split_files(text)
    files = [str(path.absolute()) for path in (*dependencies, *named)]
    report = knowledge.run_flow(triage, text=question, dependencies=files, **flags)
    click.echo(report.text(), err=True)
    options.emit(report.model_dump_json(indent=2), output)
