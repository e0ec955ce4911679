import pytest
from hypothesis import given
from hypothesis import strategies as st

from cve_agent.base.errors import Unsupported
from cve_agent.services.forges.links import find_links, parse_link
from cve_agent.services.forges.release_line import for_version
from cve_agent.services.forges.settings import ForgeSettings

DEFAULTS = ForgeSettings()
A, B, C = "a1" * 20, "b2" * 20, "c3" * 20
HUB = "https://github.com/acme/quill"
LAB = "https://gitlab.gnome.org/World/sub/quill"
KERNEL = "https://git.kernel.org/pub/scm/linux/kernel/git/stable/linux.git"
WEB = "https://sourceware.org/git/?p=quill.git"


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (f"{HUB}/commit/{A}.patch", f"{HUB}/commit/{A}"),
        (f"https://WWW.GitHub.com:443/acme/quill.git/commit/{A.upper()}/#diff-1", f"{HUB}/commit/{A}"),
        (f"https://user:secret@github.com/acme/quill/commit/{A}?w=1", f"{HUB}/commit/{A}"),
        (f"github.com/acme/quill/commit/{A[:7]}", f"{HUB}/commit/{A[:7]}"),
        (f"{HUB}/pull/7/commits/{A}", f"{HUB}/commit/{A}"),
        (f"{HUB}/pull/7/files", f"{HUB}/pull/7"),
        (f"{LAB}/commit/{A}", f"{LAB}/-/commit/{A}"),
        (f"{LAB}/-/merge_requests/3/diffs?commit_id={A}", f"{LAB}/-/commit/{A}"),
        (f"{LAB}/-/merge_requests/3.diff", f"{LAB}/-/merge_requests/3"),
        ("https://codeberg.org/acme/quill/pulls/4", "https://codeberg.org/acme/quill/pulls/4"),
        (f"https://git.kernel.org/stable/c/{A}", f"{KERNEL}/commit/?id={A}"),
        (f"{KERNEL}/patch/fs/a.c?h=linux-6.1.y&amp;id={A}", f"{KERNEL}/commit/?id={A}"),
        (f"{WEB}%3Ba=commitdiff%3Bh={A}", f"{WEB};a=commit;h={A}"),
        (f"https://sourceware.org/git/?a=patch&h={A}&p=quill.git", f"{WEB};a=commit;h={A}"),
        (
            f"https://git.savannah.gnu.org/gitweb/?p=quill.git;a=commitdiff;h={A}",
            f"https://cgit.git.savannah.gnu.org/cgit/quill.git/commit/?id={A}",
        ),
        *(
            (
                f"https://{host}/gitweb{query}",
                f"https://cgit.git.savannah.gnu.org/cgit/quill.git/commit/?id={A}",
            )
            for host in ("git.savannah.gnu.org", "gitweb.git.savannah.gnu.org", "git.sv.nongnu.org")
            for query in (
                f"/?p=quill.git%3Ba=commit%3Bh={A}",
                f"?p=quill.git%3ba%3Dpatch%3bh%3D{A}",
                f"/?a=commitdiff&h={A}&p=quill.git",
                f"/gitweb.cgi?p=quill.git;a=commitdiff;f=src/a.c;h={A}",
            )
        ),
        (f"https://go.googlesource.com/net/+/{A}%5E%21/", f"https://go.googlesource.com/net/+/{A}"),
        (f"https://gcc.gnu.org/g:{A}", f"https://gcc.gnu.org/git/?p=gcc.git;a=commit;h={A}"),
        (f"gcc.gnu.org/r14-123-g{A[:14]}", f"https://gcc.gnu.org/git/?p=gcc.git;a=commit;h={A[:14]}"),
        (f"https://pagure.io/ns/quill/c/{A}?branch=main", f"https://pagure.io/ns/quill/c/{A}"),
    ],
)
def test_spellings_of_a_link(typed, url):
    for text in (typed, f"See {typed}.", f"[fix|{typed}]", f"[{typed}]({typed}),", f"<{typed}>\r\n"):
        assert [(link.url, link.refusal) for link in find_links(text, DEFAULTS)] == [(url, None)]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        (f"https://git.example.test/acme/quill/commit/{A}", "not an allowed forge"),
        (f"https://github.com@example.test/acme/quill/commit/{A}", "example.test is not an allowed"),
        (f"https://github.com:8443/acme/quill/commit/{A}", "not an allowed forge"),
        (f"https://hg.example.test/quill/rev/{A[:12]}", "not an allowed forge"),
        ("https://review.example.test/c/quill/+/1234", "not an allowed forge"),
        ("https://example.test/acme/quill/pull-requests/5", "not an allowed forge"),
        (f"http://github.com/acme/quill/commit/{A}", "HTTPS only"),
        (f"{HUB}/../../stranger/quill/commit/{A}", "not the address of one commit"),
        (f"{LAB}/%2e%2e/other/-/commit/{A}", "not the address of one commit"),
        (f"{LAB}/../other/-/commit/{A}", "not the address of one commit"),
        (f"{KERNEL}/diff/?id={A}&id2={B}", "not the address of one commit"),
        (f"{HUB}/compare/{A[:12]}...{C[:12]}", "not the address of one commit"),
        (f"{HUB}/commit/main", "not the address of one commit"),
        (f"{LAB}/-/compare/v1.0...v1.1", "not the address of one commit"),
        (f"https://go.googlesource.com/net/+/{A}..{C}", "not the address of one commit"),
        (f"https://pagure.io/quill/c/{A}..{C}", "not the address of one commit"),
        ("https://gcc.gnu.org/g:releases/gcc-14", "not the address of one commit"),
        ("https://gcc.gnu.org/r14-123", "not the address of one commit"),
        ("https://go.dev/cl/1234", "not an allowed forge"),
        ("https://go-review.googlesource.com/1234", "not an allowed forge"),
        ("https://code.example.test/#/c/1234/", "not an allowed forge"),
        ("https://code.example.test/r/c/quill/+/1234", "not an allowed forge"),
        ("https://svn.example.test/viewvc?view=revision&revision=12", "not an allowed forge"),
        ("https://example.test/patches/quill-2.patch", "not an allowed forge"),
    ],
)
def test_a_link_that_cannot_be_fetched_is_reported(url, reason):
    good, bad = find_links(f"{HUB}/commit/{B},{url}", DEFAULTS)
    assert (good.forge, bad.forge) == ("github", None)
    assert reason in bad.refusal


def test_packaging_links_and_other_pages_are_passed_over():
    settings = ForgeSettings(packaging_repositories=["https://github.com/distro"])
    text = f"""https://src.fedoraproject.org/rpms/quill/c/{A} https://src.fedoraproject.org/rpms/quill/pull-request/2
        https://gitlab.com/redhat/hummingbird/rpms/-/merge_requests/9 https://github.com/distro/quill/pull/1
        {HUB}/issues/3 {HUB}/blob/{A}/a.c {HUB}/releases/tag/v1 https://go.googlesource.com/net/+/{A}/a.go"""
    assert find_links(text, settings) == []
    with pytest.raises(Unsupported, match="not a link to a commit"):
        parse_link(f"{HUB}/issues/3", settings)


def test_hosts_are_configured_with_ports_and_the_defaults_can_be_dropped():
    settings = ForgeSettings(hosts={"https://Git.Example.test:8443/": "GitLab"}, public_hosts=False)
    assert parse_link(f"https://git.example.test:8443/a/b/-/commit/{A}", settings).forge == "gitlab"
    assert parse_link(f"{HUB}/commit/{A}", settings).forge is None


@pytest.mark.parametrize(
    ("line", "branches"),
    [
        ("Upstream fix: {a} (branch 2.4)", ["2.4"]),
        ("{a} [branch: stable]", ["stable"]),
        ("{a} on the release-2.4 branch.", ["release-2.4"]),
        ("Upstream fix (2.4.x): {a}", ["2.4.x"]),
        ("{a} (main), {b} (v2.4)", ["main", "v2.4"]),
        ("2.3: {a} {b} 2.4: {c}", ["2.3", "2.3", "2.4"]),
        ("{a} {b} (branch 2.4)", [None, "2.4"]),
        ("{a} (branch 2.3)\n{a} (branch 2.4)\n{a}", ["2.3, 2.4"]),
        ("CVE-2099-0001: {a} (fixed in 2.4.2); that branch is old", [None]),
    ],
)
def test_branch_tags(line, branches):
    text = line.format(a=f"{HUB}/commit/{A}", b=f"{HUB}/commit/{B}", c=f"{HUB}/commit/{C}")
    assert [link.branch for link in find_links(text, DEFAULTS)] == branches


def tagged(*branches):
    lines = (f"{HUB}/pull/{n} " + (f"(branch {name})" if name else "") for n, name in enumerate(branches))
    return find_links("\n".join(lines), DEFAULTS)


@pytest.mark.parametrize(
    ("branches", "version", "chosen"),
    [
        (["2.3", "2.4", "main", None, "2.4"], "2.4.1", [1, 3, 4]),
        (["2.40", "libxml2-2.4"], "1:2.4", [1]),
        (["glib-2-78", "glib-2-80"], "2.78.6", [0]),
        (["REL_15_STABLE", "REL_16_STABLE"], "16.2", [1]),
        (["Quill_1_1_0-stable", "Quill_1_1_1-stable"], "1.1.1w", [1]),
        (["2.x", "2.4.x"], "2.4.1", [1]),
        (["2.3, 2.4", "2.5"], "2.4.1", [0]),
        (["main", None], "2.4.1", [0, 1]),
    ],
)
def test_links_for_the_shipped_line(branches, version, chosen):
    assert [int(link.ref) for link in for_version(tagged(*branches), version)] == chosen


@pytest.mark.parametrize(
    "branches", [["2.5"], ["2.41"], ["2.3", "main", None], ["stable"], ["2.4.2", "2.4.3"]]
)
def test_a_branch_mismatch_goes_to_a_person(branches):
    with pytest.raises(Unsupported, match=r"shipped version 2\.4\.1"):
        for_version(tagged(*branches), "2.4.1")


@given(
    st.lists(
        st.sampled_from([HUB, "https://", "/commit/", A, "[", "]", "(branch ", "?p=", ":", "@", "\n", "é"])
    )
)
def test_any_text_can_be_searched(pieces):
    for link in find_links("".join(pieces), DEFAULTS):
        assert link.refusal or parse_link(link.url, DEFAULTS).url == link.url


@pytest.mark.parametrize("mark", [";", "%3B"])
def test_a_range_on_savannahs_gitweb_is_refused_and_not_taken_for_its_last_commit(mark):
    typed = f"https://git.savannah.gnu.org/gitweb/?p=quill.git;a=commitdiff;h={A};hp={'b' * 40}"
    (link,) = find_links(typed.replace(";", mark), ForgeSettings())
    assert link.refusal
