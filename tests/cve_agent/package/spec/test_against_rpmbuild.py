"""Generated specs: the replayed tree must be the one that `rpmbuild -bp` leaves, wherever it is untainted."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cve_agent.package.source.package import PackageSource
from cve_agent.package.source.tree import File, Symlink
from cve_agent.package.spec.edit import add_patches, patch_slot
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.services.packaging.checkout import PackageCheckout
from tests.support.packages import add_source, tarball
from tests.support.specs import spec_text

pytestmark = pytest.mark.skipif(not shutil.which("rpmbuild"), reason="rpmbuild is not installed")

BUILD = BuildSettings(architectures=("x86_64",))
NAMES = (
    "log.txt src/a.c src/b.c src/b.o src/.hidden doc/x.txt doc/y.txt lib/z/z.c lib/z/z.o old/k.c m.txt n.txt"
)
FILES = {name: f"{name}\n" for name in NAMES.split()} | {"a b.txt": "spaced\n"}
# Each with the directory in which it leaves the main archive's files.
SETUPS = [
    ("", ""),
    ("-a 1", ""),
    ("-b 1", ""),
    ("-a 1 -a 2", ""),
    ("-n %{name}-%{version} -b 2 -a 1", ""),
    ("-T -b 0", ""),
    ("-c -n wrap", "quill-1.0"),
    ("-c -a 2 -b 1", "quill-1.0"),
    ("-c -T -a 0", "quill-1.0"),
]
CONDITIONS = ["%if 1", "%if 0%{?fedora} > 50", "%if %{with ink}", "%ifarch x86_64", "%ifnarch %{ix86} x86_64"]
# Any of them can run in any order.
MODELLED = [
    "rm -rf lib/*/*.o",
    "rm -f src/{b.c,none} 'a b.txt'",
    "rm -rf src/*.o old/.[a-z]*",
    "cp -a doc doc2",
    "mkdir -p deep/er && cp -r src/. deep/er",
    "cp -p %{SOURCE3} .",
    "install -D -m644 %{SOURCE3} etc/new/conf",
    "mv m.txt doc/",
    "mv old older",
    "ln -s ../src/a.c doc/link.c",
    "ln -sf src source",
    "pushd doc\nrm x.txt\ncd ../src\ncp a.c c.c\npopd",
    "(cd lib; mkdir y; tar xf %{SOURCE2} -C y --strip-components 1)",
    "tar -xzf %{SOURCE1}",
    "gzip -dc %{SOURCE2} | tar x",
    "find . -name '*.o' -delete",
    r"find lib -type f \( -name '*.c' -o -name '*.h' \) -exec rm -f {} \;",
    "find doc -name 'y*' -print0 | xargs -0 rm -f",
    'v=n.txt\nmv "$v" ${v%%.txt}.md',
]
BOUNDED = [
    "sed -i.orig 's/a/b/' src/a.c",
    "echo more >> doc/notes",
    "find src -name '*.c' | xargs sed -i 1d",
    "[ -f src/.hidden ] && rm src/.hidden",
]


def step_patch(index, prefix):
    """Each needs the one before it, so a wrong order cannot apply."""
    old = f"step {index - 1}" if index else "log.txt"
    header = f"From: A <a@example.org>\nDate: Mon, 6 Jan 2025 00:00:00 +0000\nSubject: Step {index}\n\n"
    return f"{header}--- {prefix}log.txt\n+++ {prefix}log.txt\n@@ -1 +1 @@\n-{old}\n+step {index}\n"


@st.composite
def packages(draw):
    """The spec, its patch files, and whether every command is modelled."""
    flags, inner = draw(st.sampled_from(SETUPS))
    style = draw(
        st.sampled_from(
            ["patch", "autopatch"] if inner else ["patch", "autopatch", "autosetup", "git", "git_am"]
        )
    )
    commands = draw(st.lists(st.sampled_from(MODELLED + BOUNDED), unique=True, max_size=8))
    numbers = draw(st.lists(st.integers(0, 9).map(lambda n: n * 10), unique=True, max_size=4))
    tags = ["Source1: one.tar.gz", "Source: https://example.org/two.tar.gz", "Source3: local.conf"]
    patches, applying = {}, []
    for number in numbers:
        condition = draw(st.sampled_from(["", *CONDITIONS]))
        live = condition in ("", "%if 1", "%ifarch x86_64")
        level = draw(st.integers(0, 2)) if style == "patch" else 1
        spelling = draw(
            st.sampled_from(
                ["%patch -P {0} -p{1}", "%patch {0} -p {1} -b .b{0}", "patch -p{1} < %{{PATCH{0}}}"]
            )
        )
        for lines, line in (
            (tags, f"Patch{number}: p{number}.patch"),
            (applying, spelling.format(number, level)),
        ):
            lines.append(f"{condition}\n{line}\n%endif" if condition else line)
        if live:
            patches[f"p{number}.patch"] = step_patch(len(patches), "x/" * level)
    early = draw(st.integers(0, len(commands))) if style in ("patch", "autopatch") else 0
    start = {"patch": "%setup -q", "autopatch": "%autosetup -N", "autosetup": "%autosetup -p1"}
    prep = [
        f"{start.get(style, f'%autosetup -S {style}')} {flags}",
        *([f"cd {inner}"] if inner else []),
        *commands[:early],
        *{"patch": applying, "autopatch": ["%autopatch -p1"]}.get(style, []),
        *commands[early:],
    ]
    return (
        spec_text("\n".join(tags), "\n".join(prep), head="%bcond_with ink"),
        patches,
        not set(commands) & set(BOUNDED),
    )


def write_package(directory, text, patches):
    add_source(directory, "quill-1.0.tar.gz", tarball(FILES))
    add_source(directory, "one.tar.gz", tarball({"v.go": "one\n"}, "vendor"))
    add_source(directory, "two.tar.gz", tarball({"t/u.c": "two\n"}, "third"))
    for name, content in {"quill.spec": text, "local.conf": "a local source file\n", **patches}.items():
        (directory / name).write_text(content)


def prepared_by_rpmbuild(directory, top):
    macros = {
        "_topdir": top,
        "_tmppath": top,
        "_sourcedir": directory,
        "fedora": 44,
        "_buildshell": shutil.which("bash"),
    }
    defines = [f"--define={name} {value}" for name, value in macros.items()]
    command = ["rpmbuild", "-bp", "--nodeps", "--target=x86_64", *defines, directory / "quill.spec"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    # From rpm 4.20 on, each package has a build directory of its own.
    root = next((top / "BUILD").glob("quill-1.0-build"), top / "BUILD")
    paths = [path for path in root.rglob("*") if ".git" not in path.parts]
    return {
        str(path.relative_to(root)): str(path.readlink()) if path.is_symlink() else path.read_bytes()
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def assert_same_tree(directory, top, *, fully_modelled):
    real = prepared_by_rpmbuild(directory, top)
    checkout = PackageCheckout(name="quill", directory=directory, repo_path="rpms/quill")
    with PackageSource(checkout, BUILD) as source:
        tree = source.tree()
        ours = {
            path: node.read() if isinstance(node, File) else node.target
            for path, node in tree.root.walk()
            if isinstance(node, File | Symlink)
        }
        tainted = {path for path in ours | real if tree.taint(path)}
    assert not (fully_modelled and tainted)
    assert not any(path.endswith("log.txt") for path in tainted)
    assert {p: c for p, c in ours.items() if p not in tainted} == {
        p: c for p, c in real.items() if p not in tainted
    }
    return real


@settings(max_examples=int(os.environ.get("SPEC_EXAMPLES", "40")))
@given(packages())
def test_the_tree_is_rpmbuilds_before_and_after_an_edit(package):
    text, patches, fully_modelled = package
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch, "quill")
        directory.mkdir()
        write_package(directory, text, patches)
        before = assert_same_tree(directory, Path(scratch, "before"), fully_modelled=fully_modelled)

        spec = evaluate(text.encode(), directory, BUILD)
        slot = patch_slot(spec)
        log = next(path for path in before if path.endswith("log.txt"))
        below = log.removeprefix(f"{slot.directory}/").removesuffix("log.txt")
        (directory / "new.patch").write_text(step_patch(len(patches), "x/" * slot.strip + below))
        (directory / "quill.spec").write_bytes(
            add_patches(spec, ["new.patch"], base_release=None).spec.content
        )
        after = assert_same_tree(directory, Path(scratch, "after"), fully_modelled=fully_modelled)
        assert after[log] == f"step {len(patches)}\n".encode()
