"""Who signs a changelog entry or a commit."""

import os
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from cve_agent.base.errors import Unsupported
from cve_agent.base.scratch import APPLICATION
from cve_agent.package.spec.settings import BuildSettings, identity

PRODUCT = f"{APPLICATION} <noreply@{APPLICATION}.invalid>"


def packager_of(settings: BuildSettings, directory: Path | None) -> str:
    """`Name <mail>`: the setting, else RPM_PACKAGER, else git's user in `directory`, else the product.

    Raises Unsupported if the one that applies is malformed.
    """
    if settings.packager:
        return settings.packager
    if variable := os.environ.get("RPM_PACKAGER", "").strip():
        return _checked(variable, "RPM_PACKAGER")
    user = _git_user(directory)
    return _checked(user, "git's user") if user else PRODUCT


def _checked(text: str, origin: str) -> str:
    if found := identity(text):
        return found
    raise Unsupported(f"{origin} is not of the form Name <mail>; correct it, or set build.packager")


def _git_user(directory: Path | None) -> str | None:
    # Imported here, so that a backport which needs no packager starts without it.
    from dulwich.config import ConfigFile, StackedConfig
    from dulwich.errors import NotGitRepository
    from dulwich.repo import Repo, UnsupportedExtension, UnsupportedVersion

    try:
        files = StackedConfig.default_backends()
        with suppress(NotGitRepository, UnsupportedExtension, UnsupportedVersion):
            if directory:
                with Repo.discover(directory) as repository:
                    # dulwich would skip `includeIf` in the global files, where people keep a work address.
                    matchers = {"gitdir:": partial(_is_below, repository.controldir())}
                    shared = (ConfigFile.from_path(f.path or "", condition_matchers=matchers) for f in files)
                    files = [repository.get_config(), *shared]
        config = StackedConfig(files)
        name, mail = (config.get("user", key).decode(errors="replace").strip() for key in ("name", "email"))
    except KeyError:
        return None
    except (OSError, ValueError) as error:
        raise Unsupported(f"git's configuration cannot be read ({error}); set build.packager") from None
    return f"{name} <{mail}>" if name and mail else None


def _is_below(git_directory: str, pattern: str) -> bool:
    pattern = f"{Path.home()}{pattern[1:]}" if pattern.startswith("~/") else pattern
    return fnmatchcase(git_directory, "*/" * (pattern[:1] != "/") + pattern + "*" * pattern.endswith("/"))
