"""The `forges` section: which hosts patches may come from."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from cve_agent.base.schema import Section

ForgeKind = Literal["github", "gitlab", "forgejo", "cgit", "gitweb", "gitiles", "pagure"]

_PUBLIC_HOSTS: dict[str, ForgeKind] = {
    "github.com": "github",
    "gitlab.com": "gitlab",
    "gitlab.gnome.org": "gitlab",
    "gitlab.freedesktop.org": "gitlab",
    "gitlab.isc.org": "gitlab",
    "gitlab.kitware.com": "gitlab",
    "gitlab.xiph.org": "gitlab",
    "invent.kde.org": "gitlab",
    "code.videolan.org": "gitlab",
    "salsa.debian.org": "gitlab",
    "codeberg.org": "forgejo",
    "code.ffmpeg.org": "forgejo",
    "git.kernel.org": "cgit",
    "cgit.git.savannah.gnu.org": "cgit",
    "git.busybox.net": "cgit",
    "git.musl-libc.org": "cgit",
    "git.netfilter.org": "cgit",
    "w1.fi": "cgit",
    "sourceware.org": "gitweb",
    "gcc.gnu.org": "gitweb",
    "git.postgresql.org": "gitweb",
    "git.samba.org": "gitweb",
    "go.googlesource.com": "gitiles",
    "aomedia.googlesource.com": "gitiles",
    "boringssl.googlesource.com": "gitiles",
    "chromium.googlesource.com": "gitiles",
    "pagure.io": "pagure",
}


def _host(typed: str) -> str:
    host = typed.strip().lower().removeprefix("https://").rstrip("/").removesuffix(":443")
    if not re.fullmatch(r"[a-z0-9.-]+(:[0-9]{1,5})?", host):
        raise ValueError("must be a host name with an optional port, such as git.example.org:8443")
    return host


def _repository(typed: str) -> str:
    url = typed.strip().rstrip("/")
    if not re.fullmatch(r"https://[A-Za-z0-9.:-]+/\S+", url):
        raise ValueError("must be a repository's https:// URL, without credentials")
    return url


_Host = Annotated[str, AfterValidator(_host)]
_Repository = Annotated[str, AfterValidator(_repository)]
_Kind = Annotated[ForgeKind, BeforeValidator(lambda kind: str(kind).strip().lower())]


class ForgeSettings(Section):
    hosts: dict[_Host, _Kind] = {}
    """More allowed hosts, each with the software that it runs. These may have private addresses."""
    public_hosts: bool = True
    """Whether the built-in list of well-known forges is allowed too."""
    github_token_host: _Host = "github.com"
    """The one host whose API gets GITHUB_TOKEN."""
    gitlab_token_host: _Host = "gitlab.com"
    """The one host whose API gets GITLAB_TOKEN."""
    upstreams: dict[str, list[_Repository]] = {}
    """Upstream repositories by package name, for packages whose metadata and spec name none."""
    mirrors: list[list[_Repository]] = []
    """Groups of URLs that are one project. A final `/*` stands for the same name in each."""
    packaging_repositories: list[_Repository] = []
    """Links under these URLs change packaging, not source, and are passed over like Fedora's."""

    def kind_of(self, host: str) -> ForgeKind | None:
        """The software on an allowed host, or None if the host is not allowed."""
        return self.hosts.get(host) or (_PUBLIC_HOSTS.get(host) if self.public_hosts else None)
