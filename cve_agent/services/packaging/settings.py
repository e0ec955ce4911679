"""The `packaging` section."""

from pydantic import Field

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section


class PackagingSettings(Section):
    url: ServiceUrl = "https://gitlab.com/redhat/hummingbird/rpms.git"
    """The repository that holds rpms/<package>/ and metadata/. It is read without credentials."""
    branch: str = "main"
    lookaside_url: ServiceUrl | None = "https://d1766whheab9hg.cloudfront.net/rpms"
    """The repository's own source cache."""
    distgit_lookasides: dict[str, ServiceUrl] = {
        "src.fedoraproject.org": "https://src.fedoraproject.org/repo/pkgs/rpms",
        "gitlab.com/redhat/centos-stream": "https://sources.stream.centos.org/sources/rpms",
    }
    """For a package imported from a dist-git under one of these prefixes, that dist-git's cache."""
    max_download_mib: int = Field(default=4096, gt=0)
    """The largest source archive that is downloaded."""
