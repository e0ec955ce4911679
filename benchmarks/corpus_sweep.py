"""`sweep` on the backport corpus, judged by rpmbuild.

python -m benchmarks.corpus_sweep CORPUS            a ticket and a package directory for each case
python -m benchmarks.corpus_sweep CORPUS --group    each version's tickets against its earliest tree
"""

import argparse
import base64
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import yaml

AGENT = Path(sys.executable).with_name("hummingbird-cve-agent")


def read_cases(corpus):
    folders = (path.parents[1] for path in corpus.glob("*/fix/upstream"))
    cases = [json.loads((folder / "case.json").read_text()) | {"folder": folder} for folder in folders]
    return sorted(cases, key=lambda case: (version_of(case), case["position"]))


def version_of(case):
    return case["id"].rpartition("_")[0]


def make_workspace(root, packages):
    """`packages` maps a name to its cases, the first of which gives the package directory."""
    (root / "tickets").mkdir(parents=True)
    (root / "config.yaml").write_text("discovery: {sources: []}\n")
    number = 0
    for name, cases in packages.items():
        name = re.sub("[^a-z0-9.]", "-", name.lower())
        shutil.copytree(cases[0]["folder"] / "before", root / "rpms" / name, copy_function=os.link)
        for case in cases:
            number += 1
            fixes = shutil.copytree(case["folder"] / "fix/upstream", root / "fixes" / case["id"])
            ticket = {
                "summary": f"{case['cve']} {name}:",
                "affected": True,
                "fixes": [str(path.relative_to(root)) for path in sorted(fixes.iterdir())],
            }
            (root / f"tickets/HUM-{number}.yaml").write_text(yaml.safe_dump(ticket))


def sweep(root, *flags):
    """The report and the work items of a sweep that starts with no cached ticket."""
    shutil.rmtree(root / "out", ignore_errors=True)
    argv = [AGENT, "sweep", "--workspace", root, "--submit-mr", *flags]
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as results:
        environment = os.environ | {"XDG_DATA_HOME": results}
        done = subprocess.run(argv, capture_output=True, text=True, env=environment)
    print(f"{' '.join(['sweep', *flags])}, {time.monotonic() - start:.0f} s: {done.stderr.splitlines()[-1]}")
    items = [json.loads(path.read_text()) for path in sorted(root.glob("out/work-items/*"))]
    return json.loads(done.stdout), items


@contextmanager
def prepped(root, item):
    """The source tree after `rpmbuild -bp` of the changed package, or None if that fails."""
    with tempfile.TemporaryDirectory() as top:
        package = shutil.copytree(root / "rpms" / item["package"], Path(top, "rpms", item["package"]))
        for action in item["file_actions"]:
            Path(top, action["file_path"]).write_bytes(base64.b64decode(action["content"]))
        macros = (f"_topdir {top}", f"_sourcedir {package}", "_default_patch_fuzz 0")
        argv = ["rpmbuild", "-bp", "--nodeps", *(f"--define={m}" for m in macros), *package.glob("*.spec")]
        failed = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True).returncode
        yield None if failed else next(Path(top, "BUILD").iterdir())


def applies(item, tree):
    """Whether a ticket's own patches go onto the group's tree, by GNU patch. It changes the tree."""
    patches = (action for action in item["file_actions"] if action["file_path"].endswith(".patch"))
    argv = ["patch", "-p1", "--fuzz=0", "--forward", "--batch"]
    return not any(
        subprocess.run(
            argv, cwd=tree, input=base64.b64decode(patch["content"]), capture_output=True
        ).returncode
        for patch in patches
    )


def each_case(root, cases):
    make_workspace(root, {case["id"]: [case] for case in cases})
    report, items = sweep(root)
    rejected = []
    for item in items:
        with prepped(root, item) as tree:
            rejected += [] if tree else [item["package"]]
    counts = report["counts"]
    print(f"prepared {len(items)} of {len(cases)} ({len(items) / len(cases):.0%}); {counts['verdicts']}")
    print(f"failed tickets: {counts['failed']}; rejected by rpmbuild: {len(rejected)} {rejected}")
    return counts["failed"] or rejected or len(items) < 0.41 * len(cases)


def each_version(root, cases):
    make_workspace(root, {version: list(group) for version, group in groupby(cases, version_of)})
    _, alone = sweep(root)
    report, groups = sweep(root, "--group")
    by_package = {item["package"]: item for item in groups}
    faults = [] if len(by_package) == len(groups) else ["a package has two work items"]
    for item in groups:
        with prepped(root, item) as tree:
            faults += [] if tree else [f"rpmbuild rejects {item['package']}"]
    included = {key for item in groups for key in item["tickets"]}
    left_out = [item for item in alone if item["tickets"][0] not in included]
    for item in left_out:
        with prepped(root, by_package[item["package"]]) as tree:
            if tree and applies(item, tree):
                faults.append(f"{item['tickets'][0]} is left out, but does not conflict")
    only_stacked = included - {item["tickets"][0] for item in alone}
    print(f"{len(cases)} tickets; alone: {len(alone)} fixes in {len(alone)} merge requests")
    print(f"grouped: {len(included)} fixes in {len(groups)} merge requests")
    print(f"{len(only_stacked)} fit only on top of another; {len(left_out)} conflict with an included one")
    print(f"failed tickets: {report['counts']['failed']}; faults: {faults}")
    return report["counts"]["failed"] or faults


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--group", action="store_true")
    parser.add_argument("--only", default="", metavar="REGEX", help="only cases whose id matches")
    arguments = parser.parse_args()
    cases = [case for case in read_cases(arguments.corpus) if re.search(arguments.only, case["id"])]
    # Beside the corpus, so that the archives can be hard links.
    with tempfile.TemporaryDirectory(dir=arguments.corpus.resolve().parent) as root:
        sys.exit(bool((each_version if arguments.group else each_case)(Path(root), cases)))


if __name__ == "__main__":
    main()
