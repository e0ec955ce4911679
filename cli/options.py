"""Options and output that several commands share."""

import atexit
import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import click

from cve_agent.base.errors import AgentError
from cve_agent.base.files import write_whole
from cve_agent.decisions.options import DEFAULT_WORKERS, MAX_WORKERS
from cve_agent.package.spec.settings import ProfileName

config_option = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="Settings file (YAML). Default: the workspace's config.yaml.",
)
workspace_option = click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder that stands in for Jira, Pulp, the packaging repository and the workqueue.",
)
output_option = click.option(
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the JSON to this file instead of stdout.",
)
post_comment_option = click.option(
    "--post-comment", is_flag=True, help="Post the recommendation on the ticket, and attach the result."
)
submit_mr_option = click.option(
    "--submit-mr", is_flag=True, help="Submit each prepared change as a draft merge request."
)
workers_option = click.option(
    "--workers",
    type=click.IntRange(1, MAX_WORKERS),
    default=DEFAULT_WORKERS,
    show_default=True,
    help="Tickets at once.",
)
profile_option = click.option(
    "--profile",
    type=click.Choice(get_args(ProfileName)),
    help="The distribution. Default: build.profile, else what the checkout shows, else hummingbird.",
)
write_option = click.option(
    "--write", is_flag=True, help="Apply the change to the package directory and its metadata."
)
commit_option = click.option(
    "--commit", is_flag=True, help="As --write, in one commit on a new branch. Nothing is pushed."
)
hand_off_option = click.option(
    "--hand-off",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Make a git work tree there, with what fits applied and .rej files for the rest.",
)
hand_back_option = click.option(
    "--hand-back",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Take your work from the folder that --hand-off made.",
)
blocks_option = click.option(
    "--blocks", metavar="NAME", help="Take service settings and secrets from the Prefect blocks of this name."
)

Writing = Literal["write", "commit"] | None


@dataclass(frozen=True)
class DirectoryFlags:
    """What each command that changes one package directory is given."""

    directory: Path
    write: bool
    commit: bool
    hand_off: Path | None
    hand_back: Path | None
    profile: ProfileName | None
    config: Path | None

    @property
    def writing(self) -> Writing:
        return "commit" if self.commit else "write" if self.write else None


def emit(document: str, output: Path | None = None) -> None:
    emit_parts(lambda: [f"{document}\n".encode()], output)


def emit_parts(parts: Callable[[], Iterable[bytes]], output: Path | None) -> None:
    """Print the document, or put it in place of `output` whole. If that fails it is printed, not lost."""
    if output is None:
        for part in parts():
            click.echo(part, nl=False)
        return
    try:
        if output.exists() and not output.is_file():
            with output.open("wb") as device:
                device.writelines(parts())
        else:
            write_whole(output.resolve(), parts())
    except OSError as error:
        emit_parts(parts, None)
        raise AgentError(f"{output} cannot be written ({error.strerror}), so it went to stdout") from None


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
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
