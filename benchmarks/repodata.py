"""Times the reading of an invented repository as large as Fedora's.

python -m benchmarks.repodata [--packages N]
"""

import argparse
import gzip
import resource
import tempfile
import time
from pathlib import Path

from cve_agent.services.builds.repodata import RepodataStore
from cve_agent.services.builds.settings import RepodataSettings
from tests.support.yum import entry, primary, write_repodata

DEPENDENCY = (
    '<rpm:entry name="libquill.so.1(QUILL_1.0)(64bit)" flags="GE" epoch="0" ver="1.0" rel="1.fc43"/>\n'
)
DETAILS = (
    f"<description>{'An invented package. ' * 20}</description>"
    f'<format xmlns:rpm="http://linux.duke.edu/metadata/rpm">{DEPENDENCY * 20}</format>'
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packages", type=int, default=70_000)
    packages = parser.parse_args().packages
    with tempfile.TemporaryDirectory() as folder:
        start, end = primary("|").split(b"|")
        with gzip.open(packed := Path(folder, "primary.xml.gz"), "wb", 1) as file:
            size = file.write(start)
            for number in range(packages):
                size += file.write(entry(f"quill{number}", more=DETAILS).encode())
            file.write(end)
        write_repodata(Path(folder), packed.read_bytes())
        store = RepodataStore(RepodataSettings(repositories=[folder]))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for name in ("the first lookup", "the next"):
            began = time.process_time()
            assert store.builds("quill7")
            print(f"{name}: {time.process_time() - began:.4f} s of CPU")
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        print(f"{size >> 20} MiB of XML; the process grew by {grown >> 10} MiB")


if __name__ == "__main__":
    main()
