"""`backport`: fits upstream commits to one package directory."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli import options
from cve_agent.base.errors import InputError

if TYPE_CHECKING:
    from cve_agent.package.source.package import PackageSource
    from cve_agent.result import InvestigationResult


@dataclass(frozen=True)
class _Typed(options.DirectoryFlags):
    cves: tuple[str, ...]
    places: tuple[str, ...]
    upstream: str | None
    component: str | None
    leave_out: tuple[str, ...]
    summary: str


@click.command("backport")
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--cve", "cves", multiple=True, metavar="ID", help="A CVE that the fix closes. Repeat it for more."
)
@click.option(
    "--fix",
    "places",
    multiple=True,
    metavar="URL_OR_FILE",
    help="A commit or pull request URL, or a patch file. Repeat it, in apply order.",
)
@click.option(
    "--upstream",
    metavar="DIR_OR_URL",
    help="A clone of the repository that the fix is from, or its URL. Its history places more fixes.",
)
@click.option(
    "--component",
    metavar="PURL",
    help="The vendored component that the fix is for. Without it, the fix's repository or files say.",
)
@click.option(
    "--leave-out",
    multiple=True,
    metavar="GLOB",
    help="Files of the fix that are not needed, by upstream's paths. Repeat it for more.",
)
@click.option("--summary", default="", help="A few words on the flaw, for the patch's file name.")
@options.write_option
@options.commit_option
@options.hand_off_option
@options.hand_back_option
@options.profile_option
@options.config_option
@options.output_option
def command(output: Path | None, **given: Any) -> None:
    """Prepare a backport in one package directory, with no ticket, Prefect or model.

    Give --cve and --fix, or else --hand-back.
    """
    typed = _Typed(**given)
    _check_usage(typed)
    with options.rare_garbage_collection():
        result = _handed_back(typed, typed.hand_back) if typed.hand_back else _from_upstream(typed)
        options.emit(result.model_dump_json(indent=2), output)


def _check_usage(typed: _Typed) -> None:
    from cli.directory import require_spec

    if typed.hand_back and (typed.hand_off or typed.places or typed.leave_out):
        raise click.UsageError(
            "--hand-back takes the fix from the work tree; drop --fix, --leave-out and --hand-off."
        )
    for name, given in (("--cve", typed.cves), ("--fix", typed.places)):
        if not (given or typed.hand_back):
            raise click.UsageError(f"Missing option '{name}'.")
    require_spec(typed.directory)


def _from_upstream(typed: _Typed) -> InvestigationResult:
    from cli.backporting import judge
    from cli.directory import change_directory, opened
    from cli.fix_options import cves_of, fixes_at, for_component, with_upstream
    from cve_agent.remedies.backport.outcome import Request
    from cve_agent.settings import load_settings

    settings = load_settings(typed.config).for_directory(typed.directory, typed.profile)
    cves = cves_of(typed.cves)
    if typed.hand_off:
        from cve_agent.remedies.backport.manual.hand_off import require_unused

        require_unused(typed.hand_off)
    fixes = with_upstream(fixes_at(typed.places, settings), typed.upstream, settings)
    fixes = for_component(fixes, typed.component)
    request = Request(cves, fixes, None, typed.summary, settings.backport.adapt, typed.leave_out)
    result = change_directory(
        typed.directory, partial(judge, request, typed.places, settings), settings, typed.writing
    )
    if typed.hand_off and not (typed.writing and result.file_actions):
        from cli.by_hand import has_work, offer

        if has_work(result):
            with opened(typed.directory, settings) as source:
                offer(source, request, result, typed.hand_off, _hand_back_command(typed))
    return result


def _hand_back_command(typed: _Typed) -> str:
    from cli.by_hand import as_argument, hand_back_command

    flags = {
        "--hand-back": typed.hand_off,
        "--upstream": typed.upstream and as_argument(typed.upstream),
        "--config": typed.config,
    }
    return hand_back_command(["backport", typed.directory], flags, "--write" if typed.write else "--commit")


def _handed_back(typed: _Typed, directory: Path) -> InvestigationResult:
    from cli.backporting import judge
    from cli.by_hand import returned, with_next_step
    from cli.directory import change_directory
    from cli.fix_options import cves_of, with_upstream
    from cve_agent.remedies.backport.manual.hand_back import require_same_package
    from cve_agent.remedies.backport.manual.record import WorkTree
    from cve_agent.settings import load_settings

    tree = WorkTree(directory.resolve())
    record, settings = tree.record(), load_settings(typed.config)
    settings = settings.for_directory(
        typed.directory, typed.profile or settings.chosen_profile or record.profile
    )
    if typed.cves and set(cves_of(typed.cves)) != set(record.cves):
        raise InputError(f"{tree.path} was handed off for {', '.join(record.cves)}")
    request = returned(tree, record, typed.directory, settings)
    fixes = with_upstream(request.fixes, typed.upstream, settings)
    request = replace(request, fixes=fixes, title=typed.summary or request.title)

    def decide(source: PackageSource) -> InvestigationResult:
        require_same_package(tree, record, source, request)
        return with_next_step(judge(request, [fix.origin for fix in fixes], settings, source), tree)

    return change_directory(typed.directory, decide, settings, typed.writing)
