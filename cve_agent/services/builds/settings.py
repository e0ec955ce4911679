"""The `pulp` section."""

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section


class PulpSettings(Section):
    url: ServiceUrl = "https://packages.redhat.com/api/pulp-content/public-hummingbird"
    """The content root."""
    source_path: str = "source/Packages/{letter}/"
    """The listing of source RPMs; {letter} is the package's first letter, in lower case."""
    sbom_path: str = "metadata/sboms/{component}-main/"
    """The listing of a package's SBOMs; {component} is its name in lower case, with `._+` as `-`."""
