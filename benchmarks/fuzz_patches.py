"""Feeds mutated patches to the parser and to the engine, and reports each crash or hang.

    python -m benchmarks.fuzz_patches [SEED_PATCH...] [--minutes 10] [--seed N] [--keep DIR]

Every input is parsed. One in ten is a mutant of an invented fix, and is also backported to its package.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.parse import parse_patch
from cve_agent.remedies.backport.upstream import upstream_commits
from cve_agent.services.forges.fix import Fix
from tests.support.packages import FIXED_SOURCE, HEADER, SOURCE, make_package, make_patch, outcome_of

HANG_CPU_SECONDS = 10
MAX_BYTES = 1 << 18
PIECES = [
    *(b"\n", b"\r\n", b"\0", b"\xff", b" ", b"\t", b'"', b"\\", b"+", b"-", b"/", b"../", b"999999999", b"0"),
    *(
        b"/*",
        b"*/",
        b"(",
        b"{",
        b"}",
        b"#if ",
        b"->",
        b"diff --git ",
        b"--- ",
        b"+++ ",
        b"*** ",
        b"/dev/null",
    ),
    *(b"@@ -0,0 +0,0 @@\n", b"\\ No newline\n", b"GIT binary patch\n", b"rename from ", b"copy from x\n"),
    *(b"new file mode 120000\n", b"deleted file mode 1\n", b"From: ", b"Subject: ", b"Date: ", b"\n---\n"),
]


def mutant(chance: random.Random, data: bytes) -> bytes:
    for _ in range(chance.choice([1, 1, 2, 5])):
        lines = data.splitlines(keepends=True) or [b""]
        row, other = chance.randrange(len(lines)), chance.randrange(len(lines))
        cut = chance.randint(0, len(lines[row]))
        piece = chance.choice(PIECES) * chance.choice([1, 1, 1, 2, 5000])
        lines[row] = chance.choice(
            [
                b"",
                lines[other],
                lines[row] * chance.choice([2, 500]),
                lines[row][:cut],
                piece + lines[row],
                lines[row][:cut] + piece + lines[row][cut:],
                lines[row][:cut] + chance.randbytes(1) + lines[row][cut + 1 :],
            ]
        )
        data = b"".join(lines)[:MAX_BYTES]
    return data


def invented_fixes() -> list[bytes]:
    extras = {"src/new.py": "import os\nos.stat('x')", "NEWS": "News\n", "src/ü b.c": "int b;\n"}
    changes = [extras, {"src/quill.h": None, "src/moved.h": HEADER + "int more;\n"}, {"logo": b"\0\1"}, {}]
    return [make_patch(SOURCE, FIXED_SOURCE | change, body="Why.") for change in changes]


def hang(*_: object) -> None:
    raise TimeoutError(f"no answer after {HANG_CPU_SECONDS} s of CPU time")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patches", nargs="*", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, default=Path(), help="where failing inputs are saved")
    options = parser.parse_args()
    chance, fixes = random.Random(options.seed), invented_fixes()
    seeds = fixes + [path.read_bytes()[:MAX_BYTES] for path in options.patches]
    counts: Counter[str] = Counter()
    signal.signal(signal.SIGPROF, hang)
    end = time.monotonic() + 60 * options.minutes
    with tempfile.TemporaryDirectory() as folder:
        checkout = make_package(Path(folder), SOURCE)
        while time.monotonic() < end:
            whole = chance.random() < 0.1
            fix = Fix(mutant(chance, chance.choice(fixes if whole else seeds)), "mutant.patch")
            signal.setitimer(signal.ITIMER_PROF, HANG_CPU_SECONDS)
            try:
                parse_patch(fix.patch)
                upstream_commits([fix])
                counts[type(outcome_of(checkout, fix)).__name__.lower() if whole else "parsed"] += 1
            except Unsupported:
                counts["refused"] += 1
            except Exception:  # noqa: BLE001 - any other exception is the finding
                counts["failed"] += 1
                (options.keep / f"failure-{counts['failed']}.patch").write_bytes(fix.patch)
                traceback.print_exc(limit=-3)
        signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{counts.total()} inputs in {time.process_time():.0f} s of CPU time: {dict(counts)}")
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
