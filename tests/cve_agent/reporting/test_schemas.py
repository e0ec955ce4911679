from pathlib import Path

from cve_agent.reporting.schemas import schema_files


def test_the_published_schemas_are_current(pytestconfig):
    for name, text in schema_files().items():
        assert Path(pytestconfig.rootpath, "schemas", name).read_text() == text, "run `make schemas`"
