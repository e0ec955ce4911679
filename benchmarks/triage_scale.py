"""Ingest and search at scale: `python -m benchmarks.triage_scale [RECORDS]` (default 300,000).

Times are processor time, which other jobs on the machine do not inflate. Vectors come from a stand-in, so
search times leave out the real model's fixed cost per query, which would only flatter the ratio.
"""

import json
import multiprocessing
import resource
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import get_args

from cve_agent.triage.settings import SearchMode, TriageSettings

INGEST_RATIO, INGEST_MEGABYTES, SEARCH_RATIO = 5, 500, 3


def bulk_insert(feed: Path, folder: Path) -> None:
    """The baseline: parse the file, and insert each record whole under its id."""
    items = json.loads(feed.read_bytes())["vulnerabilities"]
    with sqlite3.connect(folder / "baseline.sqlite") as database:
        database.execute("CREATE TABLE records (id TEXT PRIMARY KEY, record TEXT)")
        rows = ((item["cve"]["id"], json.dumps(item)) for item in items)
        database.executemany("INSERT INTO records VALUES (?, ?)", rows)


def ingest(feed: Path, folder: Path) -> None:
    """The command itself, start-up included."""
    from cli.main import main

    report = folder / "report.json"
    with suppress(SystemExit):
        main(["ingest", str(feed), "--no-embed", "--data-dir", str(folder), "--output", str(report)])
    [source] = json.loads(report.read_bytes())["sources"]
    assert source["ingested"] and not source["error"], source


def _measured(work: Callable[[Path, Path], None], feed: Path, folder: Path) -> tuple[float, float]:
    work(feed, folder)
    return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_fresh_process(work: Callable[[Path, Path], None], feed: Path, folder: Path) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, feed, folder).result()


def search_times(folders: list[Path]) -> dict[str, list[list[float]]]:
    """For each mode and store, the milliseconds of each query. The stores take turns."""
    from benchmarks.triage_records import WordVectors, queries
    from cve_agent.triage.embedding.catch_up import catch_up
    from cve_agent.triage.search import Searcher
    from cve_agent.triage.store import Store

    embedder, searchers = WordVectors(), []
    for store in map(Store, folders):
        catch_up(store, embedder)
        searchers.append(Searcher(store, TriageSettings(), embedder=embedder))
        searchers[-1].search("warm up")
    times: dict[str, list[list[float]]] = {mode: [[] for _ in folders] for mode in get_args(SearchMode)}
    for mode in get_args(SearchMode):
        for query in queries(200):
            for searcher, taken in zip(searchers, times[mode], strict=True):
                started = time.process_time()
                report = searcher.search(query, mode=mode)
                taken.append(1000 * (time.process_time() - started))
                assert report.mode == mode
    return times


def main() -> int:
    from benchmarks.triage_records import write_feed

    count = int(sys.argv[1]) if len(sys.argv) > 1 else 300_000
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        feed, small, large = root / "feed.json", root / "small", root / "large"
        write_feed(feed, count // 10)
        in_fresh_process(ingest, feed, small)
        write_feed(feed, count)
        baseline, baseline_peak = in_fresh_process(bulk_insert, feed, root)
        seconds, peak = in_fresh_process(ingest, feed, large)
        print(f"{count:,} records, {feed.stat().st_size / 1e6:.0f} MB of JSON")
        print(f"parse and bulk insert: {baseline:.1f} s, {baseline_peak:.0f} MB")
        print(f"ingest: {seconds:.1f} s ({seconds / baseline:.2f}x), {peak:.0f} MB", flush=True)
        met = seconds / baseline <= INGEST_RATIO and peak < INGEST_MEGABYTES
        for mode, (few, many) in search_times([small, large]).items():
            means = statistics.mean(few), statistics.mean(many)
            slow = [statistics.quantiles(taken, n=20)[-1] for taken in (few, many)]
            print(
                f"{mode} search: mean {means[0]:.1f} ms at {count // 10:,}, {means[1]:.1f} ms at {count:,}"
                f" ({means[1] / means[0]:.2f}x); 95th percentile {slow[0]:.1f} and {slow[1]:.1f} ms"
            )
            met &= means[1] / means[0] <= SEARCH_RATIO
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
