from datetime import UTC, datetime

from cve_agent.services.builds.as_of import StoreAsOf
from cve_agent.services.builds.pulp import PulpStore
from cve_agent.services.builds.settings import PulpSettings
from tests.support.pulp import Pulp


def test_only_what_surely_came_before_is_shown(tls_server):
    pulp = Pulp(tls_server)
    for release, uploaded in enumerate(["08-Apr-2026 13:59", "08-Apr-2026 14:00", "09-Apr-2026 08:00", ""]):
        pulp.build(f"quill-1-{release}", uploaded)
        pulp.sbom("quill", b"%d" % release, uploaded)
    pulp.build("undated-1-1", "")
    today, moment = PulpStore(PulpSettings(**pulp.config)), datetime(2026, 4, 8, 14, 0, 30, tzinfo=UTC)
    then = StoreAsOf(today, moment, "quill")
    assert [str(build.nvr) for build in then.builds("quill")] == ["quill-1-0"]
    assert [then.read_sbom(sbom) for sbom in then.sboms("quill")] == [b"0"]
    assert then.builds("undated") == []
    assert len(StoreAsOf(today, moment, "undated").builds("undated")) == 1
