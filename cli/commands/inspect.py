"""`inspect`: what the evaluator makes of specs."""

import json
import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from cli.options import config_option, profile_option
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.locate import find_spec, read_spec
from cve_agent.package.spec.plan import Build, Step
from cve_agent.package.spec.settings import ProfileName
from cve_agent.settings import Settings, load_settings


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="SPEC_OR_DIR...")
@config_option
@profile_option
def command(paths: tuple[str, ...], config: Path | None, profile: ProfileName | None) -> None:
    """Show each spec's patches and %prep plan as a JSON line. No archive is needed and nothing is run."""
    settings = load_settings(config)
    for path in paths:
        click.echo(json.dumps({"path": path, **_inspect(Path(path), settings, profile)}))
    if missing := [path for path in paths if not os.path.lexists(path)]:
        raise click.BadParameter(f"no such file or directory: {', '.join(missing)}", param_hint="SPEC_OR_DIR")


def _inspect(path: Path, settings: Settings, profile: ProfileName | None) -> dict[str, Any]:
    try:
        # A link that the user names is followed; one found in a package directory may not leave it.
        file = find_spec(path) if path.is_dir() else Path(os.path.realpath(path))
        build = settings.for_directory(file.parent, profile).build
        first, *others = evaluate(read_spec(file), file.parent, build).builds
    except (CollectionError, Unsupported, OSError) as error:
        return {"supported": False, "reason": str(error), "patches": [], "prep": []}
    return {
        "supported": True,
        "reason": None,
        **_describe(first),
        "other_builds": list(map(_describe, others)),
    }


def _describe(build: Build) -> dict[str, Any]:
    return {
        "patches": [patch.file for patch in build.patches],
        "sources": [source.file for source in build.sources],
        "name": build.name,
        "version": build.version,
        "release": build.release,
        "architectures": build.architectures,
        "notes": build.notes,
        "prep": [{"step": _kind(step), **asdict(step)} for step in build.steps],
    }


def _kind(step: Step) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", type(step).__name__).lower()
