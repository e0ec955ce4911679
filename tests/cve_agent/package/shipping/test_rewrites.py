import pytest

from cve_agent.package.shipping.rewrites import rewritten_in_build
from cve_agent.package.source.package import PackageSource
from tests.support.packages import add_source, make_package, make_patch, tarball

FILES = {"src/ink.c": "a\n", "src/nib.c": "a\n", "compat/ink.c": "b\n", "quill/pen.py": "a\n"}
SOURCES = {
    "ink.patch": make_patch({"src/ink.c": "a\n"}, {"src/ink.c": "b\n"}),
    "nib.patch": make_patch({"src/nib.c": "a\n"}, {"src/nib.c": "b\n"}),
    "tune.sh": "sed -i 1d src/ink.c\n",
    "idle.sh": "true\n",
    "old.tar.gz": tarball({"ink.c": ""}, "src"),
    "icons.tar.gz": tarball({"a.png": ""}, "icons"),
}
SITE = "%{buildroot}%{python3_sitelib}"


def reason(directory, script, section="build"):
    preamble = "\n".join(f"Source{number}: {name}" for number, name in enumerate(SOURCES, 1))
    checkout = make_package(directory, FILES, preamble=preamble, prep=f"%autosetup\n%{section}\n{script}")
    for name, content in SOURCES.items():
        add_source(directory, name, content if isinstance(content, bytes) else content.encode())
    with PackageSource(checkout) as source:
        return rewritten_in_build(source, ["src/ink.c", "quill/pen.py"])


@pytest.mark.parametrize(
    "script",
    [
        "patch -R -p1 < %{SOURCE1}",
        "cat %{SOURCE1} | %{__patch} -Rp1",
        "git apply -R unknown.diff",
        "git -C . checkout HEAD~ -- src",
        "quilt pop",
        "sed -i '/limit/d' src/ink.c",
        "cd src && sed -e s/a/b/ -i *.c",
        "find . -name '*.c' -exec sed -i s/a/b/ {} +",
        "grep -rl limit src | xargs perl -pi -e s/a/b/",
        'for f in src/nib.c src/ink.c; do sed -i s/a/b/ "$f"; done',
        "find src -type f | while read f; do sed -i s/a/b/ $f; done",
        "sed -i s/a/b/ $(find src -name 'i*')",
        "sed -i s/a/b/ $UNKNOWN",
        "cp compat/ink.c src/",
        "cp compat/* src",
        "cp -a compat/. src",
        "ln -sf ../compat/ink.c src/ink.c",
        "grep -v limit src/ink.c > new; mv new src/ink.c",
        "cat > src/ink.c <<EOF\nint a;\nEOF",
        "rm -rf src",
        "tar xf %{SOURCE5}",
        "sh %{SOURCE3}",
        "python3 - <<'EOF'\nopen('src/ink.c', 'w')\nEOF",
        "%ifarch s390x\nsed -i 1,9d src/ink.c\n%endif",
        "sed -i '1s/a/b/;/limit/d' src/ink.c",
        "sed -i '/^#!/d;/limit/d' src/ink.c",
    ],
)
def test_a_command_that_may_change_the_file_is_named(tmp_path, script):
    assert ", in %build, may " in reason(tmp_path, script)


@pytest.mark.parametrize(
    "script", [f"sed -i /limit/d {SITE}/quill/pen.py", f"install -m644 %{{SOURCE4}} {SITE}/quill/pen.py"]
)
def test_so_is_one_that_changes_the_installed_copy(tmp_path, script):
    assert "quill/pen.py" in reason(tmp_path, script, "install")


def test_the_reason_gives_the_line(tmp_path):
    found = reason(tmp_path, "make \\\n  all\n\nquilt pop")
    number = (tmp_path / "quill.spec").read_text().split("\n").index("quilt pop") + 1
    assert found == f"spec line {number}, in %build, may patch src/ink.c: quilt pop"


@pytest.mark.parametrize(
    "script",
    [
        "%configure\nsed -i 's|^hardcode.*||' libtool\n%make_build",
        "patch -p1 < %{SOURCE2}",
        "sed -i s/a/b/ src/nib.c",
        "sed s/a/b/ src/ink.c > other.c",
        "gcc -o quill src/*.c 2>&1",
        "cp src/ink.c src/ink.c.orig",
        "tar xf %{SOURCE6}",
        "sh %{SOURCE4}",
        f"rm -rf {SITE}/quill/pen.py $RPM_BUILD_ROOT",
        f"cp -a quill {SITE}; install -m644 quill/pen.py {SITE}/quill/pen.py",
        "find %{buildroot} -name '*.py' | xargs sed -i '1s|^#!.*|#!/usr/bin/python3|'",
        "sed -i '1{/^#!/d}' quill/pen.py",
    ],
)
def test_ordinary_lines_are_quiet(tmp_path, script):
    assert reason(tmp_path, script, "install") is None
