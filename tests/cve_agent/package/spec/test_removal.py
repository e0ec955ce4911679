import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.removal import remove_patches
from tests.support.specs import evaluated, spec_text

AUTO = "%autosetup -p1"
BOTH = "Patch1: a.patch\nPatch2: b.patch"


@pytest.mark.parametrize(
    ("tags", "prep", "tags_after", "prep_after"),
    [
        (BOTH, AUTO, "Patch2: b.patch", AUTO),
        (f"# Why\n# https://example.test/1\n{BOTH}", AUTO, "Patch2: b.patch", AUTO),
        (f"# Upstream patches\n# Why\n{BOTH}", AUTO, "# Upstream patches\nPatch2: b.patch", AUTO),
        (f"# Needed by b.patch\n{BOTH}", AUTO, "# Needed by b.patch\nPatch2: b.patch", AUTO),
        (f"#Patch0: old.patch\n{BOTH}", AUTO, "#Patch0: old.patch\nPatch2: b.patch", AUTO),
        ("\n# Why\nPatch1: a.patch\n\n# Why b\nPatch2: b.patch", AUTO, "\n# Why b\nPatch2: b.patch", AUTO),
        ("Patch: a.patch\nPatch: b.patch", AUTO, "Patch: b.patch", AUTO),
        ("%patchlist\na.patch\nb.patch", AUTO, "%patchlist\nb.patch", AUTO),
        ("%ifarch x86_64\nPatch1: a.patch\n%endif\nPatch2: b.patch", AUTO, "Patch2: b.patch", AUTO),
        (BOTH, "%setup\n%patch -P 1 -p1 -b .a\n%patch 2 -p 1", "Patch2: b.patch", "%setup\n%patch 2 -p 1"),
        (BOTH, "%setup\n%patch2 -p1\n# Why\n%patch1 -p2", "Patch2: b.patch", "%setup\n%patch2 -p1"),
        (BOTH, "%setup\n%patch -P1 -P2 -p1", "Patch2: b.patch", "%setup\n%patch -P2 -p1"),
        (BOTH, "%setup\n%if 0\n%patch -P1 -p1\n%endif\n%patch -P2", "Patch2: b.patch", "%setup\n%patch -P2"),
        (
            BOTH,
            "%autosetup -N\n%autopatch -p2 1\n%autopatch -p1 -m 2",
            "Patch2: b.patch",
            "%autosetup -N\n%autopatch -p1 -m 2",
        ),
        (
            "Patch: a.patch\nPatch: b.patch",
            "%setup\n%patch -P0\n%patch -P1",
            "Patch1: b.patch",
            "%setup\n%patch -P1",
        ),
        ("Source1: a.patch", "%setup\npatch -p1 \\\n  -i %{SOURCE1}\ntrue", "", "%setup\ntrue"),
        ("Source1: a.patch", "%setup\npatch -p1 < %{SOURCE1}", "", "%setup"),
    ],
)
def test_a_patch_goes_with_its_own_lines_and_no_others(tags, prep, tags_after, prep_after):
    edited = remove_patches(evaluated(spec_text(tags, prep)), ["a.patch"])
    assert edited.content.decode() == spec_text(tags_after, prep_after)


@pytest.mark.parametrize(
    ("tags", "prep", "cause"),
    [
        (
            "%patchlist\na.patch\nb.patch",
            "%autosetup -N\n%autopatch -p1 -M 0\n%autopatch -p2 -m 1",
            "line 8: a.patch cannot",
        ),
        (BOTH, f"{AUTO}\n%install\ncp %{{PATCH1}} doc", "line 16: a.patch is to be dropped, but this line"),
        (BOTH, f"{AUTO}\n%install\ncp %{{_sourcedir}}/a.patch doc", "line 16: a.patch is to be dropped"),
        ("Patch1: a.patch", "%setup\n%patch -P1 -b .len\ntouch -r x.c.len x.c", "line 15: a.patch is to be"),
        (
            "%if 0\nPatch1: el8.patch\n%else\nPatch1: a.patch\n%endif",
            "%setup\n%patch -P1",
            "line 8: a.patch is to be",
        ),
    ],
)
def test_a_removal_that_would_change_more_is_refused(tags, prep, cause):
    with pytest.raises(Unsupported, match=cause):
        remove_patches(evaluated(spec_text(tags, prep)), ["a.patch"])


def test_the_dropped_file_may_still_lie_beside_a_line_that_is_not_understood(tmp_path):
    for name in ("a.patch", "b.patch"):
        (tmp_path / name).touch()
    spec = evaluated(spec_text(f"%unknown_macro\n{BOTH}"), tmp_path)
    assert [each.file for each in remove_patches(spec, ["a.patch"]).builds[0].patches] == ["b.patch"]
