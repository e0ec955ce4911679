"""Measures the peak memory of `backport` on a generated source tree.

    python -m benchmarks.backport_memory [--mib 1024] [--files 65536]

The second fix uses a name that the tree lacks, which makes the guard read every file.
"""

import argparse
import gzip
import io
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.support.packages import CVE, FIXED_READER, SOURCE, make_package, make_patch

COMMAND = Path(sys.executable).with_name("hummingbird-cve-agent")


def write_archive(path: Path, mib: int, count: int) -> None:
    chance, size = random.Random(1), (mib << 20) // count
    code = "".join(
        f"int value_{chance.randrange(10**5)}(void);\n" for _ in range(size // 10 + 10**5)
    ).encode()
    with gzip.open(path, "wb", compresslevel=1) as stream, tarfile.open(fileobj=stream, mode="w") as archive:

        def add(name: str, data: bytes) -> None:
            member = tarfile.TarInfo(f"quill-1.0/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))

        for number in range(count):
            start = chance.randrange(len(code) - size)
            add(f"modules/group{number // 64}/part{number}.c", code[start : start + size])
        for name, text in SOURCE.items():
            add(name, text.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mib", type=int, default=1024)
    parser.add_argument("--files", type=int, default=65536)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        package, fix = make_package(Path(scratch, "quill"), {}).directory, Path(scratch, "fix.patch")
        write_archive(package / "quill-1.0.tar.gz", options.mib, options.files)
        pin = subprocess.check_output(["sha512sum", "--tag", "quill-1.0.tar.gz"], cwd=package)
        (package / "sources").write_bytes(pin)
        for reader in (FIXED_READER, FIXED_READER.replace("NAME_SIZE", "ABSENT_LIMIT")):
            fix.write_bytes(make_patch(SOURCE, {"src/reader.c": reader}))
            start = time.perf_counter()
            command = [COMMAND, "backport", package, "--cve", CVE, "--fix", fix]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
                status = json.load(child.stdout)["status"]
                usage = os.wait4(child.pid, 0)[2]
            cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - start
            print(f"{status}: peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB, {cpu:.1f} s CPU, {wall:.1f} s wall")


if __name__ == "__main__":
    main()
