import shutil
import subprocess
from datetime import date

import pytest

from cve_agent.package.spec.changelog import add_entry, undated
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.settings import BuildSettings
from tests.support.specs import spec_text

WHO = "Zoë Packager <zoe@example.test>"
ENTRY = f"* Tue Mar 03 2026 {WHO} - 1.0-3\n- Fix it\n"
OLD = "* Mon Jan 05 2026 Old <old@example.test> - 1.0-2\n- Older\n"
BARE = spec_text().removesuffix("\n%changelog\n")


def logged(text, directory=None, items=("Fix it",), today=date(2026, 3, 3), **settings):
    content = text if isinstance(text, bytes) else text.encode()
    spec = evaluate(content, directory, BuildSettings(**{"profile": "fedora", "packager": WHO} | settings))
    edited, caveats = add_entry(spec, items, today)
    return edited.content if isinstance(text, bytes) else edited.content.decode(), " ".join(caveats)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"%changelog\n{OLD}", f"%changelog\n{ENTRY}\n{OLD}"),
        (f"%changelog\n\n# Note\n{OLD}", f"%changelog\n\n# Note\n{ENTRY}\n{OLD}"),
        (f"%changelog\n{OLD}".rstrip(), f"%changelog\n{ENTRY}\n{OLD}".rstrip()),
        (f"%changelog\n%if 1\n{OLD}%endif\n", f"%changelog\n{ENTRY}\n%if 1\n{OLD}%endif\n"),
        ("%changelog\n", f"%changelog\n{ENTRY}"),
        ("%changelog", f"%changelog\n{ENTRY}"),
        ("/a\n", f"/a\n\n%changelog\n{ENTRY}"),
        ("/a", f"/a\n\n%changelog\n{ENTRY}"),
        ("# No %%autochangelog\n%changelog\n", f"# No %%autochangelog\n%changelog\n{ENTRY}"),
    ],
)
def test_the_entry_comes_first_whatever_the_section_is_like(before, after):
    assert logged(BARE + before) == (BARE + after, "")

    def saved(text):
        return b"\xef\xbb\xbf# \xe9\r\n" + (BARE + text).replace("\n", "\r\n").encode()

    assert logged(saved(before)) == (saved(after), "")


@pytest.mark.parametrize(
    ("tags", "newest", "heading"),
    [
        ("", "Mon Jan  5 2026 O <o@o> 1.0-2", f"Tue Mar  3 2026 {WHO} 1.0-3"),
        ("", "Mon Jan 5 2026 O <o@o>", f"Tue Mar 3 2026 {WHO} - 1.0-3"),
        ("Epoch: 2", "Thu Jan 15 2026 O <o@o> - 1.0-2", f"Tue Mar 03 2026 {WHO} - 2:1.0-3"),
        ("Epoch: 0", "Thu Jan 15 2026 O <o@o> - 1.0-2", f"Tue Mar 03 2026 {WHO} - 1.0-3"),
        ("Epoch: 0", "Thu Jan 15 2026 O <o@o> - 0:1.0-2", f"Tue Mar 03 2026 {WHO} - 0:1.0-3"),
        ("", "Mon Mar 14 2026 O <o@o> - 1.0-2", f"Sat Mar 14 2026 {WHO} - 1.0-3"),
        ("", "Tue Mar 03 18:30:00 UTC 2026 O <o@o>", f"Tue Mar 03 18:30:00 UTC 2026 {WHO} - 1.0-3"),
        ("", "Mon Feb 31 2099 O <o@o> - 1.0-2", f"Tue Mar 03 2026 {WHO} - 1.0-3"),
    ],
)
def test_the_heading_is_like_the_others_and_never_before_them(tags, newest, heading):
    assert f"%changelog\n* {heading}\n" in logged(f"{spec_text(tags)}* {newest}\n- Older\n")[0]


@pytest.mark.skipif(not shutil.which("rpmspec"), reason="rpm is not installed")
def test_rpm_reads_outside_text_as_text(tmp_path):
    text, _ = logged(spec_text() + OLD, items=["%{name} %(false) 5%\n%prep \\"], packager="%{name} <a%b@c>")
    (tmp_path / "quill.spec").write_text(text)
    query = ["rpmspec", "-q", "--srpm", "--qf", "[%{CHANGELOGNAME}|%{CHANGELOGTEXT}\n]", "quill.spec"]
    read = subprocess.run(query, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert read.stderr == ""
    assert read.stdout.splitlines()[0] == "%{name} <a%b@c> - 1.0-3|- %{name} %(false) 5% %prep"


@pytest.mark.parametrize(
    ("release", "ending"),
    [
        ("%autorelease", "%changelog\n%autochangelog\n"),
        ("3%{?dist}", "%changelog\n%{?autochangelog}\n"),
        ("%autorelease", f"%changelog\n%if %{{defined autochangelog}}\n%autochangelog\n%else\n{OLD}%endif\n"),
        ("%autorelease", ""),
    ],
)
def test_there_is_no_entry_where_rpmautospec_writes_it(release, ending):
    text = spec_text(release=release).removesuffix("%changelog\n") + ending
    assert logged(text) == (text, "")


def test_a_spec_that_rpmautospec_once_rendered_and_that_is_now_kept_by_hand_gets_an_entry():
    text = spec_text(head="## RPMAUTOSPEC: autorelease, autochangelog")
    assert logged(text + OLD, profile="azure-linux") == (f"{text}{ENTRY}\n{OLD}", "")


def test_a_counted_release_is_not_guessed():
    text, caveats = logged(spec_text(release="%autorelease") + OLD)
    assert f"{WHO} - 1.0\n" in text and "names no Release" in caveats


def test_an_entry_above_included_ones_is_not_dated_before_them(tmp_path):
    (tmp_path / "log").write_text(OLD.replace("Mon Jan 05", "Wed Apr 01"))
    text, caveats = logged(spec_text("Source1: log") + "%include %{SOURCE1}\n", tmp_path)
    assert text.endswith(f"* Wed Apr 01 2026 {WHO} - 1.0-3\n- Fix it\n\n%include %{{SOURCE1}}\n")
    assert "kept outside the spec" in caveats


@pytest.mark.parametrize("ending", ["%include %{_sourcedir}/log\n", f"%if 1\n%changelog\n{OLD}%endif\n"])
def test_a_section_that_is_included_or_conditional_is_left_to_a_person(tmp_path, ending):
    (tmp_path / "log").write_text(f"%changelog\n{OLD}")
    text, caveats = logged(BARE + ending, tmp_path)
    assert text == BARE + ending and "add its entry by hand" in caveats


def test_only_the_day_of_the_newest_entry_is_ignored():
    def made(day, item="Fix it", old=OLD):
        return undated(logged((spec_text() + old).encode(), items=[item], today=day)[0])

    first, later = date(2026, 3, 3), date(2027, 11, 28)
    assert made(first) == made(later)
    assert made(first) != made(first, item="Fix that")
    assert made(first) != made(first, old=OLD.replace("Mon Jan 05", "Tue Jan 06"))
