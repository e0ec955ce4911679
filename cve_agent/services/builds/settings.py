"""The `pulp` section, and where a stream's yum repositories are."""

from typing import Annotated

from pydantic import AfterValidator, Field

from cve_agent.base.identifiers import ServiceUrl, service_url
from cve_agent.base.schema import ONE_OR_MANY, Section


class PulpSettings(Section):
    url: ServiceUrl = "https://packages.redhat.com/api/pulp-content/public-hummingbird"
    """The content root."""
    source_path: str = "source/Packages/{letter}/"
    """The listing of source RPMs; {letter} is the package's first letter, in lower case."""
    sbom_path: str = "metadata/sboms/{component}-main/"
    """The listing of a package's SBOMs; {component} is its name in lower case, with `._+` as `-`."""


def _folder_or_url(text: str) -> str:
    text = text.strip()
    if not text or "\0" in text:
        raise ValueError("must be a folder or an https:// URL")
    if "$" in text:
        raise ValueError("must have variables such as $releasever and $basearch written out")
    if "://" not in text or text.startswith("file:///"):
        return text
    if "?" in text or "#" in text:
        raise ValueError("must be a baseurl, without a query; a metalink or mirrorlist is not read")
    return service_url(text)


_Places = Annotated[list[Annotated[str, AfterValidator(_folder_or_url)]], ONE_OR_MANY]


class RepodataSettings(Section):
    repositories: _Places = Field(min_length=1)
    """Each is the folder or https:// URL that holds repodata/, such as a release and its updates."""
    package_locations: _Places = []
    """Further folders and URLs below which the repositories may place their source RPMs."""
