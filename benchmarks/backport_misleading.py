"""Runs the property test's misleading packages for many more seeds, and prints each wrong answer.

python -m benchmarks.backport_misleading [--seeds 3000] [--first 0]
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.misleading import trial


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    counts: Counter[str] = Counter(wrong=0)
    for seed in range(options.first, options.first + options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            kind, story = trial(seed, Path(folder))
        counts.update([kind, *["wrong"] * bool(story)])
        if story:
            print(story, flush=True)
    print(dict(counts))
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
