"""Yum repositories: real ones from createrepo_c, and invented metadata for what it never writes."""

import hashlib
import shutil
import subprocess
from urllib.parse import unquote

import pytest

from tests.support.pulp import ranged
from tests.support.server import Reply


def createrepo(folder, *flags):
    if not shutil.which("createrepo_c"):
        pytest.skip("createrepo_c is not installed")
    command = ["createrepo_c", "--quiet", "--no-database", "--workers=1", *flags, folder]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return folder


def serve(server, folder):
    """The URL of the folder."""

    def answer(request, path):
        file = folder / unquote(path)
        return ranged(request, file.read_bytes()) if file.is_file() else Reply(404)

    server.route("GET", f"/{folder.name}/(.*)", answer)
    return f"{server.url}/{folder.name}"


def entry(name="q", version="1", time='file="2000" build="1000"', location='href="q.src.rpm"', more=""):
    return (
        f'<package type="rpm"><name>{name}</name><arch>src</arch><version epoch="0" ver="{version}" rel="1"/>'
        f"<time {time}/><location {location}/>{more}</package>"
    )


def primary(*entries):
    return f'<metadata xmlns="http://linux.duke.edu/metadata/common">{"".join(entries)}</metadata>'.encode()


def write_repodata(folder, content, href="repodata/primary.xml"):
    (folder / "repodata").mkdir(parents=True, exist_ok=True)
    (folder / href).write_bytes(content)
    (folder / "repodata/repomd.xml").write_text(
        '<repomd xmlns="http://linux.duke.edu/metadata/repo"><revision>1</revision><data type="primary">'
        f'<checksum type="sha256">{hashlib.sha256(content).hexdigest()}</checksum>'
        f'<location href="{href}"/></data></repomd>'
    )
    return folder
