"""The `packaging` section."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import ONE_OR_MANY, Section
from cve_agent.services.packaging.layout import KNOWN, Pattern

FEDORA = "src.fedoraproject.org"
CENTOS_STREAM = "gitlab.com/redhat/centos-stream"


# As git check-ref-format.
_NO_BRANCH = re.compile(r"^$|^[-/.]|[/.]$|\.\.|//|/\.|@\{|\.lock(/|$)|[\0- ~^:?*[\\\x7f]")


def _folder(text: str, info: ValidationInfo) -> str:
    """The context of the validation is the folder of the configuration file."""
    if "://" in text or not text.strip():
        raise ValueError("must be a folder on this machine")
    try:
        return str(Path(info.context or "", Path(text.strip()).expanduser()).resolve())
    except RuntimeError:
        raise ValueError("names an unknown user's home, or a link to itself") from None


def _branch(name: str) -> str:
    if _NO_BRANCH.search(name.strip()):
        raise ValueError("must be the name of a git branch")
    return name.strip()


Folder = Annotated[str, AfterValidator(_folder)]
BranchName = Annotated[str, AfterValidator(_branch)]


class PackagingSettings(Section):
    url: ServiceUrl = "https://gitlab.com/redhat/hummingbird/rpms.git"
    """The repository, read without credentials. With {name}, each package has its own."""
    path: Folder | None = None
    """A checkout on this machine, or a folder of them, in place of `url`. It may hold {name} too."""
    branch: BranchName | None = None
    """Default: main for `url`, and the work tree for `path`."""
    destination: Literal["workqueue", "branch"] | None = None
    """Where --submit-mr puts a change. Default: a branch if `path` is set."""
    directories: Annotated[tuple[Pattern, ...], ONE_OR_MANY] = Field(default=KNOWN, min_length=1)
    """Where a package's directory may be, such as SPECS/{name}; `.` is the repository's root."""
    lookaside_url: ServiceUrl | None = "https://d1766whheab9hg.cloudfront.net/rpms"
    """The repository's own source cache. With {file} in it, the whole address of an archive."""
    distgit_lookasides: dict[str, ServiceUrl] = {
        FEDORA: "https://src.fedoraproject.org/repo/pkgs/rpms",
        CENTOS_STREAM: "https://sources.stream.centos.org/sources/rpms",
    }
    """For a package imported from a dist-git under one of these prefixes, that dist-git's cache."""
    max_download_mib: int = Field(default=4096, gt=0)
    """The largest source archive that is downloaded."""

    @property
    def remote_branch(self) -> str:
        return self.branch or "main"

    @property
    def is_for_branches(self) -> bool:
        return self.destination == "branch" if self.destination else self.path is not None
