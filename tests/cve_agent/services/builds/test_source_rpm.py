import hashlib
import os

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.services.builds.pulp import PulpStore
from cve_agent.services.builds.settings import PulpSettings
from cve_agent.services.builds.source_rpm import read_source_rpm
from tests.support.packages import files_below, make_package
from tests.support.pulp import Pulp
from tests.support.server import DROP, Reply
from tests.support.source_rpm import source_rpm


def digests(directory, algorithm="sha256"):
    files = files_below(directory)
    return {name: hashlib.new(algorithm, files[name]).hexdigest() for name in files.keys() - {"sources"}}


def header_of(content):
    return read_source_rpm(lambda start, length: content[start : start + length])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A package whose description makes its header longer than the first read."""
    directory = tmp_path_factory.mktemp("built")
    make_package(directory, {"noise": os.urandom(2**20)}, name="quill++", patches={"a.patch": "text"})
    spec = directory / "quill++.spec"
    spec.write_text(spec.read_text().replace("An invented package.\n", "An invented package.\n" * 4000))
    return directory, *source_rpm(directory)


@pytest.mark.parametrize(("number", "algorithm"), [(1, "md5"), (8, "sha256"), (10, "sha512")])
def test_each_digest_algorithm_is_read(tmp_path, number, algorithm):
    make_package(tmp_path, {"a": "a"}, patches={"é.patch": "text"})
    header = header_of(source_rpm(tmp_path, _source_filedigest_algorithm=number)[1])
    assert (header.algorithm, header.digests) == (algorithm, digests(tmp_path, algorithm))


def test_no_damage_gives_other_digests(tmp_path):
    make_package(tmp_path, {"a": "a"})
    content = source_rpm(tmp_path)[1]
    whole = header_of(content)
    for at in range(len(content)):
        assert header_of(content[:at] + bytes([content[at] ^ 0x81]) + content[at + 1 :]) in (None, whole)
        assert header_of(content[:at]) in (None, whole)
    assert header_of(content[:5000]) is None


def test_a_header_that_claims_to_be_huge_is_not_fetched(built):
    content, asked = built[2][:108] + b"\x7f\xff\xff\xff" + built[2][112:], []
    assert not read_source_rpm(lambda start, length: asked.append(length) or content[start : start + length])
    assert sum(asked) < 100_000


@pytest.fixture
def pulp(tls_server, built):
    pulp = Pulp(tls_server)
    pulp.build(built[1], content=built[2])
    return pulp


def fetched(pulp):
    store = PulpStore(PulpSettings(**pulp.config))
    return store.source_rpm(*store.builds("quill++"))


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_pulp_is_asked_for_the_header_alone(pulp, built, honours_ranges):
    pulp.honours_ranges = honours_ranges
    assert fetched(pulp).digests == digests(built[0])
    ends = [int(request.headers["Range"].split("-")[1]) for request in pulp.server.seen("/storage/")]
    assert len(ends) == 2 and max(ends) < len(built[2]) - 2**20


@pytest.mark.parametrize("reply", [Reply(403), Reply(404), Reply(200, "<html>Sign in</html>"), Reply(416)])
def test_a_missing_or_withheld_file_has_no_header(pulp, reply):
    pulp.server.fail("/storage/", reply)
    assert fetched(pulp) is None


@pytest.mark.parametrize("reply", [Reply(503), Reply(429), DROP])
@pytest.mark.parametrize("good_reads", [0, 1])
def test_an_outage_is_not_a_missing_header(pulp, reply, good_reads):
    pulp.server.fail("/storage/", *[pulp.server.answer] * good_reads, reply)
    with pytest.raises(CollectionError) as caught:
        fetched(pulp)
    assert caught.value.retryable


def test_a_body_that_breaks_off_is_an_outage(pulp, built):
    pulp.server.fail("/storage/", Reply(200, built[2][:500], {"Content-Length": str(len(built[2]))}))
    with pytest.raises(CollectionError) as caught:
        fetched(pulp)
    assert caught.value.retryable
