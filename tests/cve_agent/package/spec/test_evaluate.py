import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.locate import find_spec, read_spec
from cve_agent.package.spec.plan import Remove, Unpack
from cve_agent.package.spec.settings import BuildSettings
from tests.support.specs import build_of, evaluated, spec_text, stack_of

THREE = "Patch5: e.patch\nPatch2: b.patch\nPatch: https://example.org/get?id=f.patch"


def test_tags_are_read():
    build = build_of(
        "Epoch: 2\nURL: https://example.org/%{name}\nBuildRequires: gcc, zlib-devel%{?_isa} >= 1.2\n"
        "%package libs\nProvides: bundled(ink) = %{version}\nRequires: (a or b(c))"
    )
    assert (build.name, build.epoch, build.version, build.release) == ("quill", "2", "1.0", "3.hum1")
    assert build.url == "https://example.org/quill"
    assert build.packages == ("quill", "quill-libs")
    assert [(d.name, d.constraint) for d in build.build_requires] == [("gcc", ""), ("zlib-devel", ">= 1.2")]
    assert [(d.name, d.constraint, d.package) for d in build.provides] == [
        ("bundled(ink)", "= 1.0", "quill-libs")
    ]
    assert [d.name for d in build.requires] == ["(a or b(c))"]


def test_patches_are_numbered_and_applied_in_declaration_order():
    build = build_of(THREE + "\n%patchlist\n# why\ng.patch")
    assert [(p.number, p.file) for p in build.patches] == [
        (5, "e.patch"),
        (2, "b.patch"),
        (6, "f.patch"),
        (7, "g.patch"),
    ]
    assert stack_of(build) == ["e.patch", "b.patch", "f.patch", "g.patch"]


@pytest.mark.parametrize(
    ("prep", "expected"),
    [
        ("%autosetup", [(name, "patch", None) for name in "ebf"]),
        ("%autosetup -S git", [(name, "git_apply", 1) for name in "ebf"]),
        ("%autosetup -N -p1 -S git_am\n%autopatch -p2 -m 5", [("e", "git_am", 2), ("f", "git_am", 2)]),
        ("%autosetup -N -p1\n%autopatch -M 2 6 5", [("f", "patch", None), ("e", "patch", None)]),
        ("%setup -q\n%patch -P 2 5\n%patch6 -p3", [("b", "patch", 0), ("e", "patch", 0), ("f", "patch", 3)]),
        (
            "%setup -q\n# %%patch 2\ngit apply %{PATCH5}\ncat %{P:2} | patch -p1",
            [("e", "git_apply", 1), ("b", "patch", 1)],
        ),
    ],
)
def test_the_stack_follows_the_backend_and_its_flags(prep, expected):
    assert [(step.file[0], step.engine, step.strip) for step in build_of(THREE, prep).stack] == expected


def test_patch_flags_and_default_fuzz():
    build = build_of(
        THREE, "%setup\n%patch 2 -R -E -d src -b .old -F3\n%patch 5", head="%global _default_patch_fuzz 2"
    )
    first, second = build.stack
    assert (first.reverse, first.remove_empty, first.backup_suffix) == (True, True, ".old")
    assert (first.directory, first.fuzz, second.fuzz) == ("quill-1.0/src", 3, 2)
    assert build.notes == ("f.patch is declared but not applied in %prep",)


@pytest.mark.parametrize(
    ("profile", "file", "release"),
    [
        ("hummingbird", "hum", "3.hum1"),
        ("fedora", "fedora", "3.fc44"),
        ("centos-stream", "rhel", "3.el10"),
        ("azure-linux", "other", "3.azl3"),
    ],
)
def test_the_profile_chooses_the_branch(profile, file, release):
    tags = (
        "%if 0%{?hummingbird} && 0%{?fedora}\nPatch: hum\n%elif 0%{?fedora} > 40\nPatch: fedora\n"
        "%elif %{defined rhel}\nPatch: rhel\n%else\nPatch: other\n%endif"
    )
    (build,) = evaluated(spec_text(tags), profile=profile).builds
    assert (stack_of(build), build.release) == ([file], release)


def test_settings_add_and_remove_macros():
    text = spec_text("%bcond_with extra\n%if %{with extra} && !0%{?fedora}\nPatch: extra\n%endif")
    assert stack_of(evaluated(text).builds[0]) == []
    assert stack_of(evaluated(text, macros={"_with_extra": "1"}, undefine=["fedora"]).builds[0]) == ["extra"]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("", {("x86_64", "aarch64"): [], ("s390x",): ["big"]}),
        ("ExcludeArch: s390x", {("x86_64", "aarch64"): []}),
        ("BuildArch: noarch", {("x86_64", "aarch64", "s390x"): []}),
    ],
)
def test_each_distinct_stack_is_a_build(tags, expected):
    spec = evaluated(spec_text(f"%ifarch s390x %{{power64}}\nPatch: big\n%endif\n{tags}"))
    assert {build.architectures: stack_of(build) for build in spec.builds} == expected


@pytest.mark.parametrize(
    ("head", "source", "prep", "file", "directory"),
    [
        ("%global srcname Quill", "%pypi_source", "%setup", "Quill-1.0.tar.gz", "quill-1.0"),
        ("%global crate ink", "%{crates_source}", "%setup -n %crate", "ink-1.0.crate", "ink"),
        (
            "%global forgeurl https://github.com/example-org/ink\n%global tag v2.1\n%forgemeta",
            "%forgesource",
            "%forgeautosetup -p1",
            "ink-2.1.tar.gz",
            "ink-2.1",
        ),
        (
            "%global forgeurl https://gitlab.com/a/b/ink\n%global commit abc123\n%forgemeta",
            "%forgesource",
            "%forgesetup",
            "ink-abc123.tar.bz2",
            "ink-abc123",
        ),
    ],
)
def test_distribution_macros_name_the_archive(head, source, prep, file, directory):
    build = build_of("", prep, head=head, source=source)
    assert ([s.file for s in build.steps if isinstance(s, Unpack)], build.source_directory) == (
        [file],
        directory,
    )


@pytest.mark.parametrize(
    ("flags", "removed", "stack"), [("", True, []), ("-k", False, []), ("-p1", True, ["a"])]
)
def test_goprep_drops_vendor_unless_told_to_keep_it(flags, removed, stack):
    head = "%global goipath github.com/example-org/ink/v2\nVersion: 1.0\n%gometa -L"
    build = build_of("Patch: a\nProvides: %goname", f"%goprep {flags}", head=head, source="%gosource")
    assert any(isinstance(s, Remove) and s.paths == ("ink-1.0/vendor",) for s in build.steps) == removed
    assert (stack_of(build), build.provides[0].name) == (stack, "golang-github-example-org-ink2")
    assert (build.go_import_path, build.forge_url) == (
        "github.com/example-org/ink/v2",
        "https://github.com/example-org/ink",
    )


def test_a_build_system_implies_its_prep():
    text = spec_text("Patch: a\nBuildSystem: cmake\nBuildOption(prep): -n top", "").replace(
        "%build", "%prep -a\nrm x"
    )
    (build,) = evaluated(text).builds
    assert [s.strip_single_top for s in build.steps if isinstance(s, Unpack)] == [True]
    assert (build.stack[0].strip, build.steps[-1].paths) == (1, ("top/x",))


def test_files_are_included_and_loaded_from_the_package_directory(tmp_path):
    (tmp_path / "macros.quill").write_text("# helpers\n%fix() Patch: %1.patch\n")
    (tmp_path / "list.inc").write_text("%fix a\n%fix b\n")
    text = spec_text("Source1: macros.quill\n%{load:%{SOURCE1}}\n%include %{_sourcedir}/list.inc")
    assert stack_of(evaluated(text, tmp_path).builds[0]) == ["a.patch", "b.patch"]
    with pytest.raises(Unsupported, match="not a plain file name"):
        evaluated(spec_text("%include ../list.inc"), tmp_path / "below")


def test_unknowns_that_reach_nothing_are_harmless():
    tags = (
        "%if %(date)\nBuildRequires: ink\n%global flavour x\n%endif\nSource9: %{lua: print(1)}.txt\nPatch: a"
    )
    build = build_of(tags, release="%(date)")
    assert (stack_of(build), build.release, len(build.sources)) == (["a"], None, 1)


def test_a_source_whose_name_is_partly_computed_is_the_only_file_that_fits(tmp_path):
    text = spec_text(source="https://example.test/%(./channel)quill-1.0.tar.gz")
    (tmp_path / "sources").write_text(f"{'0' * 32}  quill-1.0.tar.gz\n{'0' * 32}  fonts.tar.gz\n")
    (build,) = evaluated(text, tmp_path).builds
    assert [source.file for source in build.sources] == ["quill-1.0.tar.gz"]
    assert "the only file that fits" in build.notes[0]
    (tmp_path / "beta-quill-1.0.tar.gz").touch()
    with pytest.raises(Unsupported, match="depends on the shell code"):
        evaluated(text, tmp_path)


def test_a_lua_comment_declares_nothing():
    lua = "%{lua:\n-- Used in %%prep, after each patch.\nlimit = 3\n}"
    assert stack_of(build_of(f"Patch1: a.patch\n{lua}")) == ["a.patch"]
    with pytest.raises(Unsupported, match="may be declared"):
        build_of('%{lua:\n--[[\n-- ]] print("Patch1: a.patch")\n}')


def test_a_line_that_is_not_understood_must_not_hide_a_patch(tmp_path):
    text = spec_text("%vendor_extras")
    assert "%vendor_extras" in evaluated(text, tmp_path).builds[0].notes[0]
    (tmp_path / "stray.patch").touch()
    with pytest.raises(Unsupported, match=r"may declare stray\.patch"):
        evaluated(text, tmp_path)


@pytest.mark.parametrize(
    ("tags", "prep", "reason", "line"),
    [
        (
            "%if %(date)\nPatch: a\n%endif",
            "%autosetup",
            "a patch depends on the shell code on line 7",
            "Patch: a",
        ),
        (
            "%if %(date)\n%global x 1\n%endif\n%{?x:Patch: a}",
            "%autosetup",
            "may be declared",
            "%{?x:Patch: a}",
        ),
        ("%ifarch %odd_arches\nPatch: a\n%endif", "%autosetup", "undefined macro %odd_arches", "Patch: a"),
        ("Patch: %{fix}.patch", "%autosetup", "undefined macro %fix", "Patch: %{fix}.patch"),
        ('%{lua: print("Patch1: a")}', "%autosetup", "the Lua code", '%{lua: print("Patch1: a")}'),
        ("Patch1: a\nPatch01: b", "%autosetup", "declared twice", "Patch01: b"),
        ("<<<<<<< HEAD", "%autosetup", "merge conflict", "<<<<<<< HEAD"),
        ("stray words", "%autosetup", "not a tag", "stray words"),
        ("%{error:no}", "%autosetup", "stops with the error", "%{error:no}"),
        ("Patch: %{a", "%autosetup", "never closed", "Patch: %{a"),
        ("", "%autosetup -S quilt", "backend 'quilt'", "%autosetup -S quilt"),
        ("", "%setup -n ../up", "not a plain path", "%setup -n ../up"),
        ("", "%setup\n%patch 4", "patch 4 is not declared", "%patch 4"),
        ("Patch: a", "%setup\n%patch -p1", "names no patch", "%patch -p1"),
        ("Patch: a", "%setup\n%patch 0 -o out", "option -o", "%patch 0 -o out"),
        ("Patch: a", "%setup\n#%patch 0", "even in a comment", "#%patch 0"),
        ("Patch: a", "%setup\n./autogen.sh\n%patch 0", "before the last patch", "autogen.sh"),
        ("Patch: a", "%setup\nif true; then\n%patch 0\nfi", "control flow", "if true; then"),
        ("Patch: a", "%setup\ntest -f x &&\n%patch 0", "cannot be replayed", "test -f x &&"),
        ("Patch: a", "%setup\ncat <<E\n%patch 0\nE", "inside a shell command", "cat <<E"),
        ("Patch: a", "%setup\nfor p in %{patches}; do patch <$p; done", "handles a patch", "done"),
        ("Patch: a", "%setup\n%vendor_magic", "may apply a", "%vendor_magic"),
        ("Patch: a", "%autosetup -N -S git\ncd src\n%autopatch", "top of its repository", "%autopatch"),
        ("Patch: a", "%setup\ntar xf inner.tar\n%patch 0", "any file may be changed", "tar xf inner.tar"),
    ],
)
def test_what_cannot_be_modelled_is_refused_with_its_line(tags, prep, reason, line):
    text = spec_text(tags, prep)
    with pytest.raises(Unsupported, match=reason) as refusal:
        evaluated(text)
    number = next(n for n, written in enumerate(text.split("\n"), 1) if written.endswith(line))
    assert str(refusal.value).startswith(f"spec line {number}: ")
    assert str(refusal.value).endswith(line)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("invented", "invent\xe9").encode("latin-1"),
        lambda text: text.replace("Name:", "NAME :").replace("Patch", "patch").encode(),
    ],
)
def test_a_spec_saved_another_way_reads_the_same(save):
    text = spec_text(THREE)
    assert evaluate(save(text), None, BuildSettings()).builds == evaluated(text).builds


def test_utf16_is_named_as_the_cause():
    with pytest.raises(Unsupported, match="save it as UTF-8"):
        evaluate(spec_text().encode("utf-16"), None, BuildSettings())


def test_the_spec_is_found_by_name_or_as_the_only_one(tmp_path):
    with pytest.raises(Unsupported, match="no spec"):
        find_spec(tmp_path)
    (tmp_path / "golang.spec").touch()
    assert find_spec(tmp_path, "golang1.25").name == "golang.spec"
    (tmp_path / "other.spec").touch()
    assert find_spec(tmp_path, "other").name == "other.spec"
    with pytest.raises(Unsupported, match="several specs"):
        find_spec(tmp_path, "golang1.25")


def test_a_link_out_of_the_package_is_not_read(tmp_path):
    (tmp_path / "private").write_text("secret")
    (tmp_path / "quill").mkdir()
    (tmp_path / "quill/quill.spec").symlink_to("../private")
    with pytest.raises(Unsupported, match="leaves the package directory"):
        read_spec(tmp_path / "quill/quill.spec")
