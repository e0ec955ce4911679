"""How often a product-plus-flaw query finds its CVE in the real KEV catalogue.

    python -m benchmarks.triage_search known_exploited_vulnerabilities.json

No query is cut from the indexed descriptions:

- recalled: triage_queries.tsv. A model wrote each query and labelled it with a CVE id.
- generated: each entry's product, and everyday words for its first CWE number. CWEs are not indexed.
"""

import json
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import get_args

from cve_agent.base import telemetry
from cve_agent.triage.embedding.catch_up import catch_up
from cve_agent.triage.embedding.loading import load_embedder
from cve_agent.triage.ingest.feed_files import load_feed_file
from cve_agent.triage.progress import unwatched
from cve_agent.triage.search import Searcher
from cve_agent.triage.settings import EmbeddingSettings, SearchMode, TriageSettings
from cve_agent.triage.store import Store

TOP = 5
TARGET = 0.9
FLAWS = {
    20: "bad input validation",
    22: "directory traversal",
    59: "symlink following",
    77: "command injection",
    78: "shell command injection",
    79: "xss",
    89: "sqli",
    94: "code injection",
    119: "memory corruption",
    120: "buffer overflow",
    121: "stack overflow",
    122: "heap overflow",
    125: "oob read",
    190: "integer overflow",
    200: "information leak",
    264: "privilege escalation",
    269: "privilege escalation",
    284: "broken access control",
    287: "auth bypass",
    288: "auth bypass",
    306: "no authentication",
    352: "csrf",
    362: "race condition",
    400: "resource exhaustion",
    416: "uaf",
    434: "arbitrary file upload",
    502: "unsafe deserialization",
    611: "xxe",
    787: "oob write",
    798: "hardcoded password",
    843: "type confusion",
    862: "missing authorization",
    863: "authorization bypass",
    917: "expression language injection",
    918: "ssrf",
}


def query_sets(entries: list[dict]) -> dict[str, list[tuple[str, set[str]]]]:
    """Each query with the CVEs that answer it."""
    listed = {entry["cveID"] for entry in entries}
    rows = [
        line.split("\t") for line in Path(__file__).with_name("triage_queries.tsv").read_text().splitlines()
    ]
    answers = defaultdict(set)
    for entry in entries:
        if entry["cwes"] and (flaw := FLAWS.get(int(entry["cwes"][0].removeprefix("CWE-")))):
            product = entry["vendorProject"] if "multiple" in entry["product"].lower() else entry["product"]
            answers[f"{product.strip().lower()} {flaw}"].add(entry["cveID"])
    return {
        "recalled": [(query, {cve}) for cve, query in rows if cve in listed],
        "generated, one CVE fits": [(query, cves) for query, cves in answers.items() if len(cves) == 1],
        "generated, several fit (any of them)": [
            (query, cves) for query, cves in answers.items() if len(cves) > 1
        ],
    }


def main() -> int:
    telemetry.turn_off()
    catalogue = Path(sys.argv[1])
    entries = json.loads(catalogue.read_bytes())["vulnerabilities"]
    settings = TriageSettings(embedding=EmbeddingSettings(threads=1))
    embedder = load_embedder(settings.embedding, download=True)
    met = True
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        load_feed_file(store, catalogue, unwatched)
        started = time.process_time()
        rate = catch_up(store, embedder) / (time.process_time() - started)
        searcher = Searcher(store, settings, embedder=embedder)
        print(f"{len(entries)} entries, embedded at {rate:.0f} a second; found in the top {TOP}:")
        for name, queries in query_sets(entries).items():
            rates = {}
            for mode in get_args(SearchMode):
                tops = (
                    {hit.cve for hit in searcher.search(query, TOP, mode).results} for query, _ in queries
                )
                rates[mode] = sum(
                    bool(top & cves) for top, (_, cves) in zip(tops, queries, strict=True)
                ) / len(queries)
            print(
                f"{name} ({len(queries)} queries): "
                + ", ".join(f"{mode} {rate:.1%}" for mode, rate in rates.items())
            )
            met &= rates["hybrid"] >= TARGET
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
