"""Stand-ins for NVD, KEV, EPSS, OSV and CVE records, and builders of invented records."""

import gzip
import io
import time
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

from cve_agent.services.feeds.settings import FeedSettings
from tests.support.server import Reply

CRITICAL = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
_OSV_ECOSYSTEMS = {"PyPI", "npm", "Go", "crates.io", "Maven", "RubyGems", "NuGet", "Packagist", "Hex", "Pub"}


def stamp(moment):
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3]


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def nvd_item(cve, text="Overflow in demo.", *, score=9.8, product="demo", age=10, modified=None, **more):
    """`more` replaces keys of the record, such as `references`."""
    data = {"version": "3.1", "vectorString": CRITICAL, "baseScore": score, "attackVector": "NETWORK"}
    match = {
        "vulnerable": True,
        "criteria": f"cpe:2.3:a:example:{product}:*:*:*:*:*:*:*:*",
        "versionEndExcluding": "1.3",
    }
    published = days_ago(age).replace(hour=0, minute=0, second=0, microsecond=0)
    record = {
        "id": cve,
        "published": stamp(published),
        "lastModified": stamp(modified or published),
        "vulnStatus": "Analyzed" if score is not None else "Received",
        "descriptions": [{"lang": "es", "value": "Desbordamiento."}, {"lang": "en", "value": text}],
        "metrics": {"cvssMetricV31": [{"type": "Primary", "cvssData": data}]} if score is not None else {},
        "references": [],
        "configurations": [{"nodes": [{"operator": "OR", "cpeMatch": [match]}]}],
    }
    return {"cve": record | more}


def nvd_document(items, start=0, total=None):
    return {
        "resultsPerPage": len(items),
        "startIndex": start,
        "totalResults": len(items) if total is None else total,
        "format": "NVD_CVE",
        "version": "2.0",
        "vulnerabilities": items,
    }


def kev_entry(cve, text="Overflow in demo.", *, product="Demo", added="2020-03-04"):
    return {
        "cveID": cve,
        "vendorProject": "Example ",
        "product": product,
        "vulnerabilityName": f"Example {product} Vulnerability",
        "dateAdded": added,
        "shortDescription": text,
        "knownRansomwareCampaignUse": "Unknown",
        "notes": "",
        "cwes": [],
    }


def kev_document(entries, released=None):
    return {
        "catalogVersion": "1",
        "dateReleased": stamp(released or days_ago(0)) + "6Z",
        "count": len(entries),
        "vulnerabilities": entries,
    }


def osv_record(own_id, *aliases, package="demo", ecosystem="PyPI", versions=("1.2",), fixed="1.3", **more):
    """The stand-in matches queries against `versions`. `more` replaces keys, such as `affected`."""
    ranges = [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": fixed}]}]
    return {
        "id": own_id,
        "modified": "2026-03-04T10:00:00Z",
        "aliases": list(aliases),
        "summary": f"Flaw in {package}",
        "affected": [
            {
                "package": {"name": package, "ecosystem": ecosystem},
                "ranges": ranges,
                "versions": list(versions),
            }
        ],
    } | more


def cve_record(cve, text="Overflow in demo.", **cna):
    """`cna` adds to the CNA container: `references`, `affected`, `metrics`."""
    return {
        "dataType": "CVE_RECORD",
        "dataVersion": "5.1",
        "cveMetadata": {"cveId": cve, "state": "PUBLISHED"},
        "containers": {"cna": {"descriptions": [{"lang": "en-US", "value": text}], **cna}},
    }


def zipped(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    return archive.getvalue()


class Feeds:
    """Fill the lists; give `settings` (or `config`, as YAML data) to the code under test."""

    def __init__(self, server):
        self.server = server
        self.nvd, self.osv, self.cve_records = [], [], []
        self.kev = [kev_entry("CVE-2099-9999", "Unrelated.", product="Other")]
        self.epss = {}
        self.nvd_page_size = 2000
        self.nvd_key = None
        self._refusal = None
        self.osv_page_size = 1000
        self.config = {f"{name}_url": f"{server.url}/{name}" for name in ("nvd", "kev", "epss", "osv", "cve")}
        self.config |= {"epss_bulk_url": f"{server.url}/epss.csv.gz", "nvd_rate_seconds": 0}
        self.settings = FeedSettings(**self.config)
        server.route("GET", "/nvd", self._nvd)
        server.route("GET", "/kev", lambda _: Reply(body=kev_document(self.kev)))
        server.route("GET", "/epss", self._epss)
        server.route("GET", "/epss.csv.gz", self._epss_file)
        server.route("GET", "/osv/vulns/(.+)", self._osv_record)
        server.route("POST", "/osv/querybatch", self._osv_batch)
        server.route("GET", "/cve/(.+)", self._cve_record)

    def throttle_nvd(self, reply, seconds):
        """From its next call on, NVD refuses for a whole period, and each refused call starts it again."""
        self._refusal, self._period, self._refused_at = reply, seconds, None

    def _nvd(self, request):
        if self._refusal and (self._refused_at is None or time.monotonic() - self._refused_at < self._period):
            self._refused_at = time.monotonic()
            return self._refusal
        query, items = request.query, self.nvd
        if request.headers.get("apiKey") not in (None, self.nvd_key):
            return Reply(404, headers={"message": "Invalid apiKey."})
        if ids := query.get("cveId") or query.get("cveIds"):
            if len(ids.split(",")) > (100 if "cveIds" in query else 1):
                return Reply(404, headers={"message": "Invalid cveId parameter."})
            items = [item for item in items if item["cve"]["id"] in ids.split(",")]
        for word in query.get("keywordSearch", "").lower().split():
            items = [item for item in items if word in str(item["cve"]["descriptions"]).lower()]
        if "lastModStartDate" in query:
            start, end = (datetime.fromisoformat(query[f"lastMod{edge}Date"]) for edge in ("Start", "End"))
            if not timedelta(0) <= end - start <= timedelta(days=120):
                return Reply(404, headers={"message": "Date range cannot exceed 120 days."})
            items = [item for item in items if stamp(start) <= item["cve"]["lastModified"] <= stamp(end)]
        index = int(query.get("startIndex", 0))
        size = min(int(query.get("resultsPerPage", 2000)), self.nvd_page_size)
        return Reply(body=nvd_document(items[index : index + size], index, len(items)))

    def _epss(self, request):
        if len(request.query["cve"]) > 2000:
            return Reply(422)
        known = [cve for cve in request.query["cve"].split(",") if cve in self.epss]
        rows = [{"cve": cve, "epss": f"{self.epss[cve]:.9f}", "percentile": "0.780000000"} for cve in known]
        return Reply(body={"status": "OK", "total": len(rows), "data": rows[:100]})

    def _epss_file(self, _):
        rows = "".join(f"{cve},{score},0.78\n" for cve, score in self.epss.items())
        return Reply(body=gzip.compress(f"#model_version:v1\ncve,epss,percentile\n{rows}".encode()))

    def _osv_record(self, _, own_id):
        found = [record for record in self.osv if record["id"] == unquote(own_id)]
        aliases = " ".join(record["id"] for record in self.osv if unquote(own_id) in record["aliases"])
        message = f"Not found, but the following aliases were: {aliases}" if aliases else "Not found."
        return Reply(body=found[0]) if found else Reply(404, {"code": 5, "message": message})

    def _osv_batch(self, request):
        queries = request.json()["queries"]
        if len(queries) > 1000 or any(q["package"]["ecosystem"] not in _OSV_ECOSYSTEMS for q in queries):
            return Reply(400, {"code": 3, "message": "Invalid query."})
        return Reply(body={"results": [self._osv_result(query) for query in queries]})

    def _osv_result(self, query):
        ids = [
            {"id": record["id"], "modified": record["modified"]}
            for record in self.osv
            if any(
                entry.get("package") == query["package"] and query["version"] in entry.get("versions", ())
                for entry in record["affected"]
            )
        ]
        start = int(query.get("page_token", 0))
        end = start + self.osv_page_size
        result = {"vulns": ids[start:end]} if ids else {}
        return result | ({"next_page_token": str(end)} if end < len(ids) else {})

    def _cve_record(self, _, cve):
        found = [record for record in self.cve_records if record["cveMetadata"]["cveId"] == cve]
        return Reply(body=found[0]) if found else Reply(404, {"error": "CVE_RECORD_DNE"})
