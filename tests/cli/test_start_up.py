"""A local backport is short, so what it imports decides its time."""

import subprocess
import sys

from cve_agent.package.source.settings import SourceSettings
from cve_agent.settings import Settings, load_settings
from tests.support.packages import CVE, FIXED_SOURCE, SOURCE, make_package, make_patch


def test_a_local_backport_loads_nothing_for_tickets_or_forges(tmp_path):
    checkout = make_package(tmp_path / "quill", SOURCE)
    (tmp_path / "fix.patch").write_bytes(make_patch(SOURCE, FIXED_SOURCE))
    script = "import sys, cli.main; cli.main.main(standalone_mode=False); print(*sys.modules)"
    arguments = ["backport", checkout.directory, "--cve", CVE, "--fix", tmp_path / "fix.patch"]

    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)

    own = {f"cve_agent.{name}" for name in ("base.http", "services.forges.links", "decisions.facts")}
    assert '"needs_change"' in output
    assert not {"dateutil", "packageurl", "prefect", "requests", "yaml", *own} & set(output.split())


def test_the_defaults_that_skip_validation_are_valid():
    defaults = load_settings(None)

    assert Settings.model_validate(defaults.model_dump()) == defaults


def test_a_schema_still_has_the_docstrings_of_its_fields():
    field = SourceSettings.model_json_schema()["properties"]["max_unpacked_mib"]

    assert field["description"] == "The most that one archive may expand to."
