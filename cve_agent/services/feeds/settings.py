"""The `feeds` section: where public vulnerability data comes from."""

from pydantic import Field

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section


class FeedSettings(Section):
    nvd_url: ServiceUrl = "https://services.nvd.nist.gov/rest/json/cves/2.0"
    """The NVD 2.0 CVE endpoint."""
    nvd_rate_seconds: float = Field(default=30, ge=0)
    """The rolling period in which NVD allows 5 calls, or 50 with a key. Lower it for a mirror."""
    kev_url: ServiceUrl = (
        "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json"
    )
    """CISA's catalogue of known exploited vulnerabilities."""
    epss_url: ServiceUrl = "https://api.first.org/data/v1/epss"
    """EPSS scores by CVE id."""
    epss_bulk_url: ServiceUrl = "https://epss.empiricalsecurity.com/epss_scores-current.csv.gz"
    """All of today's EPSS scores, for `sync`."""
    osv_url: ServiceUrl = "https://api.osv.dev/v1"
    """The OSV API."""
    cve_url: ServiceUrl = "https://cveawg.mitre.org/api/cve"
    """CVE JSON 5 records, by id."""
    timeout: float = Field(default=60, gt=0)
    """Seconds for one request; a large answer that keeps coming earns more."""
