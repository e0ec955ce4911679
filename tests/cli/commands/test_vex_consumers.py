"""Products, and a real scanner that reads them. grype is on conda-forge."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from cve_agent.package.product import product_of
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.settings import BuildSettings
from tests.cli.commands.test_vex import result
from tests.support.packages import make_package

SUBPACKAGES = """Epoch: 2
%package libs
Summary: Libraries
%package -n quill-tools
Summary: Tools
Version: 7.1
%package docs
Summary: Manual
Version: %(date +%Y)
"""
CLEARED, OPEN = "CVE-2099-1000", "CVE-2099-2000"
TABLES = """
CREATE TABLE db_metadata (build_timestamp datetime NOT NULL, model integer NOT NULL,
    revision integer NOT NULL, addition integer NOT NULL);
INSERT INTO db_metadata VALUES ('2026-01-01 00:00:00+00:00', 6, 1, 0);
CREATE TABLE blobs (id integer PRIMARY KEY, value text NOT NULL);
CREATE TABLE providers (id text PRIMARY KEY);
INSERT INTO providers VALUES ('invented');
CREATE TABLE operating_systems (id integer PRIMARY KEY, name text, release_id text, major_version text,
    minor_version text, label_version text, channel text);
INSERT INTO operating_systems VALUES (1, 'fedora', 'fedora', '44', '', '', '');
CREATE TABLE packages (id integer PRIMARY KEY, ecosystem text, name text);
INSERT INTO packages VALUES (1, 'rpm', 'quill');
CREATE TABLE vulnerability_handles (id integer PRIMARY KEY, name text NOT NULL, status text NOT NULL,
    provider_id text NOT NULL, blob_id integer);
CREATE TABLE affected_package_handles (id integer PRIMARY KEY, vulnerability_id integer NOT NULL,
    operating_system_id integer, package_id integer, blob_id integer);
"""


@pytest.fixture
def product(tmp_path):
    directory = make_package(tmp_path / "quill", {"a.c": ""}).directory
    spec = (directory / "quill.spec").read_text().replace("%description", f"{SUBPACKAGES}%description", 1)
    return product_of(evaluate(spec.encode(), directory, BuildSettings(profile="fedora")))


@pytest.fixture
def document(cli, tmp_path):
    def made(*results, flags=()):
        for number, each in enumerate(results):
            (tmp_path / f"result-{number}.json").write_text(each.model_dump_json())
        return json.loads(cli("vex", *tmp_path.glob("result-*.json"), *flags).stdout)

    return made


@pytest.mark.parametrize(
    ("built", "purls"),
    [
        (
            "quill-1.0-3.fc44",
            [
                "quill@1.0-3.fc44?epoch=2",
                "quill-libs@1.0-3.fc44?epoch=2",
                "quill-tools@7.1-3.fc44?epoch=2",
                "quill@1.0-3.fc44?arch=src&epoch=2",
            ],
        ),
        ("quill-0.9-1.fc44", ["quill@0.9-1.fc44", "quill-libs@0.9-1.fc44", "quill@0.9-1.fc44?arch=src"]),
    ],
)
def test_a_build_is_its_source_rpm_and_each_binary_that_is_known(document, product, built, purls):
    (statement,) = document(result("needs_change", built_nvr=built, product=product))["statements"]
    assert [each["@id"] for each in statement["products"]] == [f"pkg:rpm/fedora/{purl}" for purl in purls]


@pytest.mark.parametrize(
    ("stream", "flags", "vendor"),
    [
        ("azure-linux-3", [], "azurelinux"),
        ("centos-stream-9", [], "centos"),
        ("fedora-44", ["--purl-namespace", "Acme"], "acme"),
    ],
)
def test_the_vendor_of_an_older_result(document, stream, flags, vendor):
    (statement,) = document(result("needs_change", stream=stream), flags=flags)["statements"]
    assert {each["@id"].split("/")[1] for each in statement["products"]} == {vendor}


@pytest.mark.skipif(not shutil.which("grype"), reason="grype is not installed")
def test_grype_hides_what_is_cleared_and_nothing_else(document, product, tmp_path):
    def grype(*arguments):
        settings = {"DB_AUTO_UPDATE": "false", "CHECK_FOR_APP_UPDATE": "false", "DB_VALIDATE_AGE": "false"}
        environment = {f"GRYPE_{name}": value for name, value in settings.items()}
        environment |= {"GRYPE_DB_CACHE_DIR": str(tmp_path / "db"), "PATH": os.environ["PATH"]}
        return subprocess.check_output(["grype", *arguments], env=environment, cwd=tmp_path)

    with closing(sqlite3.connect(tmp_path / "vulnerability.db")) as database, database:
        database.executescript(TABLES)
        for number, cve in enumerate((CLEARED, OPEN), start=1):
            every_version = {"ranges": [{"version": {"type": "rpm"}}]}
            blobs = [(number, json.dumps({"id": cve})), (number + 10, json.dumps(every_version))]
            database.executemany("INSERT INTO blobs VALUES (?, ?)", blobs)
            database.execute(
                "INSERT INTO vulnerability_handles VALUES (?1, ?2, 'active', 'invented', ?1)", (number, cve)
            )
            database.execute("INSERT INTO affected_package_handles VALUES (?1, ?1, 1, 1, ?1 + 10)", (number,))
    grype("db", "import", "vulnerability.db")
    product = product.model_copy(update={"components": ["pkg:npm/tiny-set@2.1.0"]})
    known = {"built_nvr": "quill-1.0-3.fc44", "product": product}
    results = result("not_affected", cves=[CLEARED], **known), result("needs_change", cves=[OPEN], **known)
    (tmp_path / "vex.json").write_text(json.dumps(document(*results)))

    def findings(release, *flags):
        qualifiers = f"arch=x86_64&distro=fedora-44&epoch=2&upstream=quill-1.0-{release}.fc44.src.rpm"
        report = json.loads(
            grype(f"pkg:rpm/fedora/quill-libs@1.0-{release}.fc44?{qualifiers}", "-o", "json", *flags)
        )
        return sorted(match["vulnerability"]["id"] for match in report["matches"])

    assert findings(3) == findings(2, "--vex", "vex.json") == [CLEARED, OPEN]
    assert findings(3, "--vex", "vex.json") == [OPEN]
