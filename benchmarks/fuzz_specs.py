"""Feeds mutated specs to the evaluator and the editor, then times the macro bombs, all under a 1 GB cap.

    python -m benchmarks.fuzz_specs SPECS [--seconds N] [--seed N] [--keep DIR]

SPECS is searched for *.spec files to start from. Anything but a result or a refusal is a fault.
"""

import argparse
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, get_args

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.changelog import add_entry
from cve_agent.package.spec.edit import add_patches
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.settings import BuildSettings, ProfileName
from tests.support.specs import BOMBS

HANG_SECONDS = 10
PROFILES = [BuildSettings(profile=name) for name in get_args(ProfileName)]
TOKENS = [
    *rb"""% %% %{ } %( ) %[ ] %{? %{!? %{?dist} %{nil} %{lua: %{expand: %{sub %{gsub %{shrink: %{quote:
    %{S: %{P: %{load: %{SOURCE0} %{PATCH0} %1 %* %# %{-p*} %dnl %autorelease \ ' " ` $( ${ $x ( { ; && ||
    | < > << <<< >& * ? [ .. ../ / - -- -p -P -n -a -b -c -C -D -T -S -N -m -M -d 0 -1
    99999999999999999999 : = , # == ! v"1"
    """.split(),
    *(b"\0", b"\x01", b"\r", b"\t", b"\n", b"\\\n", b"\xff", "\u00b2 \u0663 \u2028 \ufeff \u0130".encode()),
]
LINES = b"""%if 0
%ifarch s390x
%elif 1
%else
%endif
%define loop() %{loop %1}
%undefine name
%bcond extra 1
%patchlist
%sourcelist
%prep -a
%package more
Patch: more.patch
Release: %{autorelease -p -b 2}
BuildSystem: cmake
%forgemeta -a
%gometa
%goprep -k
%include %{SOURCE1}
%autopatch -m 1 -M 2
%patch -P 0 -R -d sub
%global short %(c=%{version}; echo ${c:0:3} | cut -d. -f1-2 | tr a-z A-Z | sed 's/[.]/_/g')
find . -name '*.c' -exec sed -i s/a/b/ {} +
tar -xf %{SOURCE1} -C sub --strip-components=1
cat <<EOF >made""".split(b"\n")
WORD = re.compile(rb"\w+|\s+|.", re.DOTALL)
DECIDING = re.compile(rb"(?i)\s*(?:%|source|patch|release|version|name)")


class Hang(BaseException):
    pass


def on_timer(*_: object) -> NoReturn:
    raise Hang


def lines_of(path: Path) -> list[bytes]:
    """What follows %build decides nothing, so mutating it would waste the time."""
    return path.read_bytes().partition(b"\n%build")[0].split(b"\n")


def mutated_line(line: bytes, chance: random.Random) -> bytes:
    words = WORD.findall(line) or [b""]
    at = chance.randrange(len(words))
    token = chance.choice(TOKENS)
    new = chance.choice([b"", token, token + words[at], b" " + token + b" ", chance.choice(words)])
    repeats = chance.choice([3, 100, 5000]) if chance.random() < 0.05 else 1
    return b"".join([*words[:at], new[:100] * repeats, *words[at + 1 :]])


def mutant(seeds: list[Path], chance: random.Random) -> bytes:
    lines, other = (lines_of(chance.choice(seeds)) for _ in range(2))
    for _ in range(chance.choice([1, 1, 2, 3, 8])):
        prep = next((i for i, line in enumerate(lines) if line.startswith(b"%prep")), 0)
        at = chance.choice([i for i, line in enumerate(lines) if i >= prep or DECIDING.match(line)])
        borrowed = chance.choice(chance.choice([LINES, other, other[-15:]]))
        lines[at : at + 1] = chance.choice(
            [
                *[[mutated_line(lines[at], chance)]] * 3,
                [lines[at], borrowed],
                [lines[at], mutated_line(borrowed, chance)],
                [lines[at]] * 2,
                [b""],
            ]
        )
    return b"\n".join(lines)


def outcome_of(content: bytes, directory: Path, settings: BuildSettings) -> str:
    signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
    outcome = "refused"
    try:
        with suppress(Unsupported):
            spec = evaluate(content, directory, settings)
            outcome = "evaluated"
            add_entry(add_patches(spec, ["99999-added.patch"], base_release=None).spec, ["Added"])
            outcome = "evaluated and edited"
    except (Exception, Hang) as error:  # noqa: BLE001
        place = traceback.extract_tb(error.__traceback__)[-2 if isinstance(error, Hang) else -1]
        outcome = f"FAULT {type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
    signal.setitimer(signal.ITIMER_PROF, 0)
    return outcome


def timed(content: bytes, directory: Path, settings: BuildSettings) -> tuple[str, float]:
    (directory / "bomb.spec").write_bytes(content)
    start = time.process_time()
    return outcome_of(content, directory, settings), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", type=Path)
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, default=Path(), help="where inputs that cause a fault are saved")
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    signal.signal(signal.SIGPROF, on_timer)
    seeds, chance = sorted(arguments.specs.rglob("*.spec")), random.Random(arguments.seed)
    counts: Counter[str] = Counter()
    slowest = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        while time.process_time() < arguments.seconds:
            content = mutant(seeds, chance)
            outcome, seconds = timed(content, Path(scratch), chance.choice(PROFILES))
            counts[outcome] += 1
            slowest = max(slowest, seconds)
            if outcome.startswith("FAULT") and counts[outcome] == 1:
                (saved := arguments.keep / f"fault-{arguments.seed}-{counts.total()}.spec").write_bytes(
                    content
                )
                print(f"{outcome}: {saved}", flush=True)
        bombs = [timed(text.encode(), Path(scratch), PROFILES[0]) for text, _ in BOMBS.values()]
    refused = sum(outcome == "refused" for outcome, _ in bombs)
    print(f"{counts.total()} mutants, the slowest {slowest:.2f} s of CPU time: {dict(counts)}")
    print(f"{refused} of {len(bombs)} bombs refused, the slowest in {max(s for _, s in bombs):.2f} s")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB")
    sys.exit(refused < len(bombs) or any(outcome.startswith("FAULT") for outcome in counts))


if __name__ == "__main__":
    main()
