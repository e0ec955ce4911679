import os
import shutil

import pytest

from cve_agent.services.packaging import local
from cve_agent.services.packaging.interface import PackageChanged
from cve_agent.services.packaging.settings import PackagingSettings


@pytest.fixture
def packaging(tmp_path):
    for name in ("rpms/quill/quill.spec", "metadata/quill.json"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("{}")
    return local.LocalPackaging(tmp_path, PackagingSettings())


@pytest.mark.parametrize("name", ["rpms/quill/quill.spec", "rpms/quill/new.patch", "metadata/quill.json"])
def test_an_edit_during_or_before_a_checkout_is_reported(packaging, tmp_path, name):
    state = packaging.state("quill")
    with packaging.checkout("quill", state) as checkout:
        assert checkout.metadata == b"{}"
    with pytest.raises(PackageChanged), packaging.checkout("quill", state):
        (tmp_path / name).write_text("[]")
    with pytest.raises(PackageChanged), packaging.checkout("quill", state):
        pytest.fail("another state was handed out")


def test_a_removed_package_has_changed(packaging, tmp_path):
    state = packaging.state("quill")
    shutil.rmtree(tmp_path / "rpms")
    with pytest.raises(PackageChanged), packaging.checkout("quill", state):
        pass


def test_a_settled_file_is_hashed_once_and_an_edit_that_keeps_its_time_still_shows(
    packaging, tmp_path, monkeypatch
):
    monkeypatch.setattr(local, "SETTLED_SECONDS", -1)
    spec = tmp_path / "rpms/quill/quill.spec"
    state, status, reads = packaging.state("quill"), spec.stat(), local._hashed.cache_info().misses
    assert (packaging.state("quill"), local._hashed.cache_info().misses) == (state, reads)
    while spec.stat().st_ctime_ns == status.st_ctime_ns:
        spec.write_text("[]")
        os.utime(spec, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert packaging.state("quill") != state
