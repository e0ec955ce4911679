import pytest

from cve_agent.package.spec.scripts import build_defines, mentions
from tests.support.trees import scripts


def test_lines_are_expanded_and_keep_their_numbers():
    found = scripts(
        "%build\n# a remark\nsh %{SOURCE1} %{name} %{mode}", "Source1: go.sh", head="%global mode fast"
    )
    (line,) = [each for each in found.lines("build") if each.text]
    assert line.text == "sh /builddir/build/SOURCES/go.sh quill fast"
    assert found.spec.content.decode().split("\n")[line.number - 1].startswith("sh %{SOURCE1}")


def test_every_architecture_counts_and_a_false_branch_does_not():
    found = scripts("%build\n%ifarch s390x\nbig\n%else\nlittle\n%endif\n%if 0\nnever\n%endif")
    assert set(found.text("build").split()) == {"big", "little"}


@pytest.mark.parametrize("line", ["%{error:no}", "%if 1 +", "%endif", "echo %{open", "%include absent"])
def test_what_cannot_be_evaluated_hides_nothing(line):
    found = scripts(
        f"%build\n%files\n%install\ntrue\n{line}\n%check\nmake check".replace("%include", "%load")
    )
    assert "make check" in found.text("check")


def test_a_build_system_stands_for_its_macro():
    assert "%configure" in scripts("", "BuildSystem: autotools", prep="").text("conf")


def test_defines_and_words_are_found_before_check_only():
    found = scripts("%build\nmake CFLAGS='-DNO_LIMIT -D WIDE=1' --with-Dbus\n%check\nmake -DSLOW")
    assert build_defines(found) == {b"NO_LIMIT", b"WIDE"}
    assert [mentions(found, word) for word in ("NO_LIMIT", "LIMIT", "SLOW")] == [True, False, False]


def test_license_marks_a_file():
    assert scripts("%files\n%license COPYING").text("files").strip() == "%license COPYING"


def test_a_script_after_the_changelog_is_read():
    assert "make" in scripts("%changelog\n%build\nmake").text("build")
