"""The `packaging` section."""

from pydantic import Field

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section
from cve_agent.services.packaging.layout import KNOWN, Pattern

FEDORA = "src.fedoraproject.org"
CENTOS_STREAM = "gitlab.com/redhat/centos-stream"


class PackagingSettings(Section):
    url: ServiceUrl = "https://gitlab.com/redhat/hummingbird/rpms.git"
    """The repository that holds rpms/<package>/ and metadata/. It is read without credentials."""
    branch: str = "main"
    directories: tuple[Pattern, ...] = Field(default=KNOWN, min_length=1)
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
