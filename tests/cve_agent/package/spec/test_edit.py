import difflib

import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.edit import add_patches, patch_slot
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.plan import Slot, Unpack
from cve_agent.package.spec.settings import BuildSettings
from tests.support.specs import evaluated, spec_text, stack_of

RENDERED = """\
## RPMAUTOSPEC: autorelease, autochangelog
%define autorelease(e:s:pb:n) %{?-p:0.}%{lua:
    release_number = 42;
    base_release_number = tonumber(rpm.expand("%{?-b*}%{!?-b:1}"));
    print(release_number + base_release_number - 1);
}%{!?-n:%{?dist}}"""


def edit(text, base=None, **settings):
    spec = evaluated(text, **{"profile": "hummingbird"} | settings)
    return add_patches(spec, ["new.patch"], base_release=base).spec.content.decode()


def added_lines(before, after):
    changes = difflib.ndiff(before.split("\n"), after.split("\n"))
    return [line[2:] for line in changes if line.startswith("+") and "new.patch" not in line]


@pytest.mark.parametrize(
    ("tags", "prep", "new_tags", "new_prep"),
    [
        ("", "%autosetup -n q", "Patch1:         new.patch", "%autosetup -p1 -n q"),
        ("", "%setup -q\nautoreconf", "Patch1:         new.patch", "%setup -q\n%patch -P 1 -p1\nautoreconf"),
        ("Patch0009:\ta", "%autosetup", "{}\nPatch0010:\tnew.patch", "{}"),
        (
            "Patch9:   a\nPatch2:   b\nURL: u",
            "%autosetup",
            "Patch9:   a\nPatch2:   b\nPatch10:  new.patch\nURL: u",
            "{}",
        ),
        ("Patch: a", "%autosetup -S git", "{}\nPatch: new.patch", "{}"),
        ("Patch: a", "%setup\n%patch 0", "{}\nPatch1: new.patch", "{}\n%patch 1 -p1"),
        ("Patch1: a", "%setup\n%patch1", "{}\nPatch2: new.patch", "{}\n%patch -P 2 -p1"),
        ("%patchlist\na", "%autosetup -p1", "{}\nnew.patch", "{}"),
        ("%patchlist\na", "%setup\n%patch -P0", "{}\nnew.patch", "{}\n%patch -P1 -p1"),
        ("Patch1: a", "%autosetup -N\n%autopatch -M 1", "{}\nPatch2: new.patch", "{}\n%patch -P 2 -p1"),
        (
            "Patch1: a\n%if 0\nPatch7: b\n%endif",
            "%setup\n%patch 1\n%if 0\n%patch 7\n%endif",
            "{}\nPatch8: new.patch",
            "{}\n%patch 8 -p1",
        ),
        ("Patch1: a", "%setup\n%ifarch s390x\n%patch 1\n%endif", "{}\nPatch2: new.patch", "{}\n%patch 2 -p1"),
        (
            "Patch1: a\nPatch2: b",
            "%setup\n%patch 1\npushd sub\n%patch 2\npopd",
            "{}\nPatch3: new.patch",
            "{}\n%patch 3 -p1",
        ),
        (
            "Patch1: a",
            "%if 1\n%setup\n%patch 1\n./autogen.sh\n%endif",
            "{}\nPatch2: new.patch",
            "%if 1\n%setup\n%patch 1\n%patch 2 -p1\n./autogen.sh\n%endif",
        ),
        (
            "Patch1: a\nSource7: b",
            "%autosetup -p1\npatch -p1 < %{SOURCE7}",
            "{}\nSource8: new.patch",
            "{}\npatch -p1 --fuzz=0 < %{{SOURCE8}}",
        ),
    ],
)
def test_a_patch_is_added_in_the_style_of_the_spec(tags, prep, new_tags, new_prep):
    expected = spec_text(new_tags.format(tags), new_prep.format(prep), release="3.1%{?dist}")
    assert edit(spec_text(tags, prep)) == expected


def test_several_patches_keep_their_order_and_bump_once():
    spec = evaluated(spec_text("Patch4: a", "%setup -c\ncd inner\n%patch 4\ncd .."))
    assert patch_slot(spec) == Slot(5, "patch", 1, "quill-1.0/inner", (6,))
    (build,) = add_patches(spec, ["z.patch", "b.patch"], base_release=None).spec.builds
    assert (stack_of(build), build.release) == (["a", "z.patch", "b.patch"], "3.1.hum1")
    assert [patch.number for patch in build.patches] == [4, 5, 6]


@pytest.mark.parametrize(
    ("prep", "manner"),
    [
        ("%autosetup", ("patch", None)),
        ("%autosetup -p0", ("patch", 0)),
        ("%autosetup -S git_am", ("git_am", 1)),
    ],
)
def test_the_slot_tells_how_the_patch_will_be_applied(prep, manner):
    slot = patch_slot(evaluated(spec_text("Patch1: a", prep)))
    assert (slot.engine, slot.strip) == manner


def test_a_patch_can_follow_a_vendor_archive_unless_autosetup_would_take_it():
    def vendored(setup):
        spec = evaluated(spec_text("Source1: vendor.tar", f"{setup}\ntar xf %{{SOURCE1}}"))
        unpack = [step for step in spec.builds[0].steps if isinstance(step, Unpack)][-1]
        return add_patches(spec, ["new.patch"], base_release=None, after=unpack).spec.content

    assert b"tar xf %{SOURCE1}\n%patch -P 1 -p1\n" in vendored("%setup")
    with pytest.raises(Unsupported, match="no new patch can follow this line"):
        vendored("%autosetup -p1")


@pytest.mark.parametrize(
    ("head", "release", "base", "changed"),
    [
        ("", "3%{?dist}", "3", "3.1%{?dist}"),
        ("", "3.9%{?dist}", "3", "3.10%{?dist}"),
        ("", "3.1%{?dist}", "3.1", "3.1.1%{?dist}"),
        ("", "0.1%{?dist}", None, "0.2%{?dist}"),
        ("", "16.p2%{?dist}", None, "16.p2.1%{?dist}"),
        ("", "0.7.20990614gitabc%{?dist}", None, "0.7.20990614gitabc.1%{?dist}"),
        ("", "3%{?dist}.2  ", None, "3.1%{?dist}.2  "),
        ("", "3", None, "3.1"),
        ("%global revision 7", "8.%{revision}%{?dist}", None, "8.%{revision}.1%{?dist}"),
        ("%global baserelease 4", "%{baserelease}.2%{?dist}", "4", "%{baserelease}.3%{?dist}"),
        ("%global baserelease 4", "%{baserelease}.2%{?dist}", "4.2", "%{baserelease}.2.1%{?dist}"),
        ("", "%autorelease", None, "1.1%{?dist}"),
        ("", "%autorelease -p -b 3 -e rc1", None, "0.3.rc1.1%{?dist}"),
        ("%global snap abc", "%autorelease -s %{snap}", None, "%{autorelease -n -s %{snap}}.1%{?dist}"),
        (RENDERED, "%autorelease", None, "42.1%{?dist}"),
        ("", "%{?autorelease}%{!?autorelease:1%{?dist}}", None, "1.1%{?dist}"),
        ("", "0.7.%autorelease", None, "0.7.1.1%{?dist}"),
        ("", "%autorelease.2", None, "1.1%{?dist}.2"),
    ],
)
def test_release_gets_a_micro_bump(head, release, base, changed):
    text = spec_text(head=head, release=release)
    assert added_lines(text, edit(text, base)) == [f"Release:        {changed}"]


def test_a_macro_that_holds_the_dist_tag_is_edited_where_it_is_live():
    text = spec_text(
        head="%if 0\n%global rel 9%{?dist}\n%else\n%global rel 5%{?dist}\n%endif", release="%{rel}"
    )
    assert added_lines(text, edit(text)) == ["%global rel 5.1%{?dist}"]


def test_a_subpackage_with_its_own_release_is_raised_too():
    text = spec_text("%package a\nRelease: %{release}\n%package b\nRelease: 7%{?dist}")
    assert added_lines(text, edit(text)) == ["Release:        3.1%{?dist}", "Release: 7.1%{?dist}"]


@pytest.mark.parametrize(
    ("head", "release", "changed"),
    [
        ("", "9%{?dist}", "10%{?dist}"),
        ("", "0%{?dist}", "1%{?dist}"),
        ("", "4", "5"),
        ("", "4.2%{?dist}.3", "5.2%{?dist}.3"),
        ("", "0.9.rc1%{?dist}", "0.10.rc1%{?dist}"),
        ("", "8.20990614gitabc%{?dist}", "9.20990614gitabc%{?dist}"),
        ("", "20990614.3%{?dist}", "20990614.4%{?dist}"),
        ("%global pre b2", "%{?pre:0.}4%{?pre:.%pre}%{?dist}", "%{?pre:0.}5%{?pre:.%pre}%{?dist}"),
        ("%global theirs 15", "%{theirs}.6%{?dist}", "%{theirs}.7%{?dist}"),
        ("", "0.rc1%{?dist}", "0.rc1%{?dist}.1"),
        ("", "20990614git%{?dist}.9", "20990614git%{?dist}.10"),
        ("%global abi 1\n%global so libq.%{abi}", "%{abi}%{?dist}", "%{abi}%{?dist}.1"),
        ("", "%autorelease", "%autorelease -b 2"),
        ("", "%{autorelease -p -b 9}", "%{autorelease -p -b 10}"),
    ],
)
def test_release_gets_a_whole_bump(head, release, changed):
    text = spec_text(head=head, release=release)
    assert added_lines(text, edit(text, release_bump="whole")) == [f"Release:        {changed}"]


@pytest.mark.parametrize(
    ("head", "release"),
    [
        ("%global baserelease {}", "%{baserelease}%{?dist}"),
        ("%global baserelease {}", "0.%baserelease.2%{?dist}"),
        ("%{{!?baserelease:%global baserelease {}}}", "%{baserelease}%{?dist}"),
        ("%global theirs 3\n%define baserelease {}", "%{theirs}.%{baserelease}%{?dist}"),
        ("%global baserelease {}\n%global full %{{baserelease}}%{{?dist}}", "%{full}"),
        ("%define release {}", "%{release}%{?dist}"),
        ("%global quill_release {}\n%global evr 1-%{{quill_release}}", "%{quill_release}%{?dist}"),
        ("%if 0\n%global count 2\n%else\n%global count {}\n%endif", "%{count}%{?dist}"),
    ],
)
def test_a_whole_bump_raises_the_macro_that_counts(head, release):
    text = spec_text(head=head.format(7), release=release)
    expected = spec_text("Patch1:         new.patch", head=head.format(8), release=release)
    assert edit(text, profile="fedora") == expected


def test_a_counter_that_also_names_the_archive_is_left_for_a_number_after_the_dist_tag():
    text = spec_text(head="%global rel 4", release="%{rel}%{?dist}", source="quill-%{rel}.tar")
    assert added_lines(text, edit(text, profile="fedora")) == ["Release:        %{rel}%{?dist}.1"]


def test_subpackages_get_a_whole_bump_once():
    tags = "%package a\nRelease: 1.%{baserelease}%{?dist}\n%package b\nRelease: 7%{?dist}"
    text = spec_text(tags, head="%global baserelease 2", release="%{baserelease}%{?dist}")
    assert added_lines(text, edit(text, profile="fedora")) == ["%global baserelease 3", "Release: 8%{?dist}"]


AUTORELEASES = [
    ("", "%autorelease"),
    ("", "%{autorelease -p -e rc1}"),
    ("", "%{?autorelease}%{!?autorelease:1%{?dist}}"),
    ("", "0.7.%autorelease"),
    ("%global baserelease %{autorelease -n}", "%{baserelease}%{?dist}"),
    (RENDERED, "%autorelease"),
]


@pytest.mark.parametrize(("head", "release"), AUTORELEASES)
def test_autorelease_is_left_where_rpmautospec_counts(head, release):
    text = spec_text(head=head, release=release)
    spec, caveats = add_patches(evaluated(text, profile="fedora"), ["new.patch"], base_release=None)
    assert added_lines(text, spec.content.decode()) == []
    assert ["already processed" in caveat for caveat in caveats] == [True] * (head == RENDERED)


@pytest.mark.parametrize(("head", "release"), AUTORELEASES)
def test_autorelease_is_raised_by_hand_only_under_a_named_profile_and_with_a_caveat(head, release):
    text = spec_text(head=head, release=release)
    with pytest.raises(Unsupported, match=r"give --profile, or set build\.profile"):
        add_patches(evaluated(text), ["new.patch"], base_release=None)
    (caveat,) = add_patches(evaluated(text, profile="hummingbird"), ["new.patch"], base_release=None).caveats
    assert "%autorelease" in caveat


@pytest.mark.parametrize(
    ("tags", "added"),
    [
        ("Patch: a\nPatch: b", "# 50%%{x} Patch9: c\nPatch: new.patch"),
        ("Patch: a\n\n# Why\nPatch: b", "\n# 50%%{x} Patch9: c\nPatch: new.patch"),
        ("%patchlist\na", "# 50%%{x} Patch9: c\nnew.patch"),
    ],
)
def test_a_comment_stands_above_its_patch_and_stays_text(tags, added):
    comments = {"new.patch": ["50%{x}\nPatch9: c\\"]}
    edited = add_patches(evaluated(spec_text(tags)), ["new.patch"], base_release=None, comments=comments)
    assert edited.spec.content.decode() == spec_text(f"{tags}\n{added}", release="3.1%{?dist}")


@pytest.mark.parametrize(
    ("release", "reason"),
    [
        ("8.20990614%{?dist}", "shaped like a date"),
        ("20990614%{?dist}", "shaped like a date"),
        ("%(date)%{?dist}", "depends on the shell code"),
        ("3%{?dist:.5%{dist}}%{?dist}x.%(date)", "depends on the shell code"),
    ],
)
def test_a_release_that_cannot_be_raised_is_refused(release, reason):
    with pytest.raises(Unsupported, match=reason):
        edit(spec_text(release=release))


def test_a_bump_that_would_sort_lower_is_refused():
    with pytest.raises(Unsupported, match="would not sort higher"):
        edit(spec_text(), macros={"dist": ".5.hum1"})


def test_a_bump_that_would_rename_the_archive_is_refused():
    with pytest.raises(Unsupported, match="more than the patch stack"):
        edit(spec_text(source="quill-%{release}.tar"))


@pytest.mark.parametrize("name", ["a", "%(date).patch", "x.patch\nPatch9: y", "../x.patch", "-x"])
def test_a_taken_or_unsafe_file_name_is_refused(name):
    with pytest.raises(Unsupported, match="already in the spec or is not a plain file name"):
        add_patches(evaluated(spec_text("Patch1: a")), [name], base_release=None)


def test_odd_bytes_and_line_ends_survive():
    def saved(text):
        return b"\xef\xbb\xbf" + text.replace("invented", "invent\xe9").rstrip().replace("\n", "\r\n").encode(
            "latin-1"
        )

    text = spec_text("Patch1: a", "%setup\n%patch 1")
    spec = evaluate(saved(text), None, BuildSettings())
    assert add_patches(spec, ["new.patch"], base_release=None).spec.content == saved(edit(text))
