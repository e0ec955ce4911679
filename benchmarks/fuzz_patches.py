"""Feeds mutated patches, mails and archives to their readers and the engine; reports crashes and hangs.

    python -m benchmarks.fuzz_patches [SEED_PATCH...] [--minutes 10] [--seed N] [--keep DIR]

Of ten inputs, four are patches, three are mails or mailboxes, two are gems, zips or tars, and one is an
invented fix, in any form, that is also backported to its package.
"""

import argparse
import gzip
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.package.patches.mail import message_of
from cve_agent.package.patches.parse import parse_patch
from cve_agent.package.source.archive import list_members
from cve_agent.package.source.settings import SourceSettings
from cve_agent.remedies.backport.upstream import upstream_commits
from cve_agent.services.forges.fix import Fix
from cve_agent.services.packaging.checkout import PackageCheckout
from tests.support import mail
from tests.support.packages import (
    FIXED_SOURCE,
    HEADER,
    SOURCE,
    gem,
    link,
    make_package,
    make_patch,
    outcome_of,
    tarball,
)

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
    *(mail.SEPARATOR, b">From ", b"=", b"=\n", b"=?utf-8?b?", b"?=", b"--cut\n", b"--cut--\n", b";", b"*0*="),
    *(b"Content-Type: message/rfc822\n\n", b"Content-Type: multipart/mixed; boundary=cut\n\n--cut\n"),
    *(
        b"Content-Transfer-Encoding: base64\n",
        b"Content-Transfer-Encoding: x-uuencode\n",
        b"; charset*=idna''y",
        b"; x*=a; x*0=b",
    ),
    *(b"[PATCH 1/999]", b"Re: ", b"[", b" | ", b" => ", b"...", b" 1 file changed\n", b" x | 1 +\n"),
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


def saved_mails(fixes: list[bytes]) -> list[bytes]:
    mails = [form(fix) for fix in fixes for form in mail.FORMS.values()]
    numbered = [
        mail.plain(fix).replace(b"[PATCH]", b"[PATCH %d/2]" % n) for n, fix in enumerate(fixes[:2], 1)
    ]
    thread = mail.archive(mail.letter(b"[PATCH 0/2] Cover"), *numbered, mail.letter(b"Re: [PATCH 1/2] Fix"))
    return [*mails, *map(mail.archive, mails), *[thread, mail.patches_attached(*fixes[:2])] * 10]


def damaged(chance: random.Random, data: bytes) -> bytes:
    """For binary formats, where most of the meaning is in short fields."""
    for _ in range(chance.choice([1, 1, 2, 5])):
        start = chance.randint(0, len(data.rstrip(b"\0")))
        piece = chance.choice([b"", b"\0" * 4, b"\xff" * 4, b"7777777", chance.randbytes(1), data[-22:]])
        data = data[:start] + piece + data[start + chance.choice([len(piece)] * 8 + [0, len(data)]) :]
    return data


def with_tar_checksums(data: bytes) -> bytes:
    """Without them, a damaged header gets no further than its checksum."""
    blocks = [data[start : start + 512] for start in range(0, len(data), 512)]
    return b"".join(
        block[:148] + b"%06o\0 " % (sum(block[:148] + block[156:]) + 256) + block[156:]
        if block[257:262] == b"ustar"
        else block
        for block in blocks
    )


def archive_mutant(chance: random.Random) -> tuple[str, bytes]:
    files = {"a.c": "int a;\n", "ü" * 60: "", "lib/b.rb": "b\n"}
    tar = tarball(files | {"c": link("a.c")}, compression="")
    match chance.randrange(4):
        case 0:
            return "mutant.zip", damaged(chance, tarball(files, compression="zip"))
        case 1:
            return "mutant.gem", with_tar_checksums(damaged(chance, gem(files)))
        case 2:
            inner = gzip.compress(with_tar_checksums(damaged(chance, tar)))
            return "mutant.gem", tarball({"data.tar.gz": inner}, top="", compression="")
    return "mutant.tar", with_tar_checksums(damaged(chance, tar))


def unpack(name: str, data: bytes, folder: Path) -> str:
    (folder / name).write_bytes(data)  # A real file refuses seeks that one in memory allows.
    with ExitStack() as resources, (folder / name).open("rb") as stream:
        try:
            for member in list_members(name, stream, SourceSettings(), resources):
                member.read()
        except CollectionError:
            return "refused"
    return "read"


def read_fix(data: bytes, checkout: PackageCheckout | None) -> str:
    fix = Fix(data, "mutant.patch")
    with suppress(Unsupported):
        parse_patch(data)
    message_of(data)
    upstream_commits([fix, fix])
    return type(outcome_of(checkout, fix)).__name__.lower() if checkout else "read"


class Hang(Exception):
    """Not a TimeoutError, which the readers would take for a failure of the disk."""


def hang(*_: object) -> None:
    raise Hang(f"no answer after {HANG_CPU_SECONDS} s of CPU time")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patches", nargs="*", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, default=Path(), help="where failing inputs are saved")
    options = parser.parse_args()
    chance, fixes = random.Random(options.seed), invented_fixes()
    mails = saved_mails(fixes)
    patches = fixes + [path.read_bytes()[:MAX_BYTES] for path in options.patches]
    seeds = {"patch": patches, "mail": mails, "backport": fixes * 20 + mails}
    counts: Counter[str] = Counter()
    signal.signal(signal.SIGPROF, hang)
    end = time.monotonic() + 60 * options.minutes
    with tempfile.TemporaryDirectory() as folder:
        checkout = make_package(Path(folder, "package"), SOURCE)
        while time.monotonic() < end:
            (kind,) = chance.choices(["patch", "mail", "archive", "backport"], [4, 3, 2, 1])
            if kind == "archive":
                name, data = archive_mutant(chance)
                run = partial(unpack, name, data, Path(folder))
            else:
                name, data = "mutant.patch", mutant(chance, chance.choice(seeds[kind]))
                run = partial(read_fix, data, checkout if kind == "backport" else None)
            signal.setitimer(signal.ITIMER_PROF, HANG_CPU_SECONDS)
            try:
                counts[f"{kind} {run()}"] += 1
            except Unsupported:
                counts[f"{kind} refused"] += 1
            except Exception:  # noqa: BLE001 - any other exception is the finding
                counts["failed"] += 1
                (options.keep / f"failure-{counts['failed']}-{name}").write_bytes(data)
                traceback.print_exc(limit=-3)
        signal.setitimer(signal.ITIMER_PROF, 0)
    print(
        f"{counts.total()} inputs in {time.process_time():.0f} s of CPU time: {dict(sorted(counts.items()))}"
    )
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
