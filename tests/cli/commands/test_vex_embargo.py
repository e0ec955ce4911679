"""`vex --all` with files that name an embargoed CVE."""

import json

from tests.cli.commands.test_vex import result
from tests.cli.commands.test_vex_scan import scanned
from tests.support.scans import write_json

SECRET, PUBLIC = "CVE-2099-7001", "CVE-2099-7002"


def test_files_beside_all_are_screened_like_the_store(cli, tmp_path):
    (tmp_path / "tickets").mkdir()
    (tmp_path / "tickets/HUM-1.yaml").write_text(f"summary: 'EMBARGOED {SECRET} quill: Overflow'\n")
    inputs = [
        result("needs_change", cves=[SECRET]).model_dump(mode="json"),
        *(scanned(("affected", "in_range"), cve=cve) for cve in (SECRET, PUBLIC)),
    ]
    paths = [write_json(tmp_path / f"{number}.json", each) for number, each in enumerate(inputs)]
    done = cli("vex", "--all", "--workspace", tmp_path, *paths)
    assert done.exit_code == 0, done.stderr
    assert [each["vulnerability"]["name"] for each in json.loads(done.stdout)["statements"]] == [PUBLIC]
