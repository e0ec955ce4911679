"""Compares searching a large invented SBOM with parsing it: `python -m benchmarks.sbom_search [MB]`."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial

from cve_agent.package.sbom.index import SbomIndex
from tests.support.sbom import Sbom

_BYTES_PER_COMPONENT = 540


def _seconds(work: Callable[[], object]) -> float:
    """Processor time, which other jobs on the machine do not inflate."""
    started = time.process_time()
    work()
    return time.process_time() - started


def main() -> int:
    megabytes = int(sys.argv[1]) if len(sys.argv) > 1 else 50
    count = megabytes * 1_000_000 // _BYTES_PER_COMPONENT
    sbom = Sbom()
    for number in range(count):
        sbom.add(f"@demo/module-{number}", f"1.{number % 40}.0", where="source" if number % 3 else "binary")
    data = sbom.bytes()
    del sbom
    decode = _seconds(partial(json.loads, data))
    started = time.process_time()
    index = SbomIndex(data)
    parse = time.process_time() - started
    print(f"{len(data) / 1e6:.1f} MB, {len(index)} components")
    print(f"parse and index: {parse:.2f} s (json.loads alone: {decode:.2f} s)")
    index.search("warm-up")
    queries = {
        "exact name": f"@demo/module-{count // 2}",
        "package URL": f"pkg:npm/%40demo/module-{count - 1}@",
        "matches all": "module",
        "no match": "left-pad",
        "no match, common prefix": "module-x",
    }
    worst = 0.0
    for label, query in queries.items():
        search = max(_seconds(partial(index.search, query)) for _ in range(5))
        worst = max(worst, search)
        print(f"{label}: {search * 1000:.1f} ms at worst, {search / parse:.2%} of the parse")
    return int(worst / parse >= 0.01)


if __name__ == "__main__":
    sys.exit(main())
