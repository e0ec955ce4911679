"""Tickets about vendored code. A component's repository is trusted for that component, and for no more."""

import pytest

from tests.support.distribution import cve_of, fixed, flawed
from tests.support.forge import Forge
from tests.support.vendoring import FIXED_SCRIPT, npm_package, under

COPY = "node_modules/tiny-set/index.js"


@pytest.fixture
def upstream(distro):
    """The forge of an npm package that libquill vendors."""
    forge = Forge(distro.server, distro.folder / "upstream-tiny-set", name="acme/tiny-set")
    forge.commit("Release 2.1.0", npm_package() | {"src/glyph.c": flawed("glyph")})
    distro.package(
        files=under("node_modules/tiny-set", npm_package(repository={"url": f"git+{forge.url}.git"}))
    )
    return forge


def test_a_fix_from_the_components_repository_goes_into_its_copy_also_in_a_group(distro, upstream, sweep):
    distro.ticket("HUM-1", upstream.commit("Refuse __proto__", {"index.js": FIXED_SCRIPT}))
    distro.backportable("HUM-2")
    results = [item["result"] for item in sweep("--group")["tickets"]]
    assert [result["status"] for result in results] == ["needs_change"] * 2
    diff = "".join(result["backport"]["diff"] or "" for result in results)
    assert f"+++ b/{COPY}" in diff and "+++ b/src/glyph.c" in diff


def test_a_components_repository_cannot_change_the_packages_own_code(distro, upstream, run):
    distro.ticket("HUM-1", upstream.commit("Check the offset", {"src/glyph.c": fixed("glyph")}))
    result = run("HUM-1")
    assert (result["status"], result["file_actions"]) == ("needs_human", [])
    assert "none of the code of tiny-set" in result["summary"]


def test_a_repository_of_nothing_vendored_is_still_a_strangers(distro, upstream, run):
    stranger = Forge(distro.server, distro.folder / "stranger", name="mallory/tiny-set")
    stranger.commit("Release 2.1.0", npm_package())
    distro.ticket("HUM-1", stranger.commit("Refuse __proto__", {"index.js": FIXED_SCRIPT}))
    assert "is not in the upstream repository" in run("HUM-1")["summary"]


def test_the_fix_is_discovered_in_the_components_repository(distro, upstream, run):
    fix = upstream.commit(f"Refuse __proto__\n\nFixes {cve_of('HUM-1')}", {"index.js": FIXED_SCRIPT})
    distro.ticket("HUM-1")
    distro.jira.set("HUM-1", customfield_10632="tiny-set")
    result = run("HUM-1")
    assert (result["status"], result["backport"]["commits"]) == ("needs_change", [fix])
    assert f"+++ b/{COPY}" in result["backport"]["diff"]
