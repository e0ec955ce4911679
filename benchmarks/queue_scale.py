"""How `queue` grows with the tickets: `python -m benchmarks.queue_scale [TICKETS]` (default 10000).

The demo's five results are copied, each prepared change with a spec of 40 KB and a diff of 10 KB. So three
tickets in five wait for approval, one of them in a group. No Prefect server runs while `queue` does.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from cve_agent.base.files import digest_of
from cve_agent.decisions.reviews import stamp
from cve_agent.result import FileAction
from cve_agent.services.store.rows import GroupChange
from cve_agent.services.store.store import TicketStore

AGENT = Path(sys.executable).with_name("hummingbird-cve-agent")
DEMO = Path(__file__).parents[1] / "examples/demo"
MAX_GROWTH, MAX_MEGABYTES, ROUNDS = 11, 300, 3


def enlarged(result, key):
    result = result.revised(ticket=key)
    if not result.file_actions:
        return result
    spec = FileAction.of("update", "rpms/large.spec", f"# {key}: a line of a long spec\n".encode() * 1200)
    report = result.report.model_copy(update={"diff": result.report.diff + "+a line\n context\n" * 500})
    name = "update" if result.update else "backport"
    return result.revised(file_actions=[*result.file_actions, spec], **{name: report})


def fill(workspace, count):
    shutil.copytree(DEMO, workspace, ignore=shutil.ignore_patterns("out", "HUM-4.yaml"))
    subprocess.run([AGENT, "sweep", "--workspace", workspace], check=True, capture_output=True)
    store, files = TicketStore(digest_of(workspace), None), sorted(workspace.glob("tickets/*"))
    samples = [(path.read_text(), store.result(path.stem)) for path in files]
    (update,) = store.group_change("sealwax").results.values()
    for number in range(count - len(samples)):
        key, (text, stored) = f"HUM-{number + 100}", samples[number % len(samples)]
        (workspace / f"tickets/{key}.yaml").write_text(text)
        store.keep_result(key, stored.model_copy(update={"result": enlarged(stored.result, key)}))
        if stored.result.remedy:
            results, stamps = {key: enlarged(update, key)}, {key: stamp(stored, ())}
            store.keep_group_change(key, GroupChange(results=results, stamps=stamps, package_state=None))
            store.keep_state(key, group=key)


def measured(workspace, count, *flags):
    output, start = workspace / "queue.json", time.monotonic()
    arguments = [AGENT, "queue", "--workspace", workspace, "--output", output, *flags]
    _, status, usage = os.wait4(subprocess.Popen(arguments, stderr=subprocess.DEVNULL).pid, 0)
    seconds = time.monotonic() - start
    assert status == 0 and json.loads(output.read_text())["counts"]["approve"] == count * 3 // 5
    return seconds, usage.ru_maxrss / 1024


def main(large):
    with tempfile.TemporaryDirectory() as name:
        folder, missed = Path(name).resolve(), False
        os.environ.pop("PREFECT_API_URL", None)
        os.environ |= {"XDG_DATA_HOME": f"{folder}/data", "XDG_CACHE_HOME": f"{folder}/cache"}
        sizes = (large // 10, large)
        for count in sizes:
            fill(folder / str(count), count)
        for flags in ((), ("--html", folder / "queue.html")):
            runs = [[measured(folder / str(count), count, *flags) for count in sizes] for _ in range(ROUNDS)]
            few, many = (median(each[size][0] for each in runs) for size in (0, 1))
            peak = max(each[1][1] for each in runs)
            print(
                f"queue{' --html' * bool(flags)}: {few:.1f} s for {sizes[0]}, {many:.1f} s for {large}"
                f" ({many / few:.1f}x), {peak:.0f} MB"
            )
            missed |= many / few > MAX_GROWTH or peak > MAX_MEGABYTES
    return missed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
