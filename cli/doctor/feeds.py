"""Checks of the vulnerability feeds, the knowledge base and the other look-ups."""

from collections.abc import Callable, Iterator
from functools import partial

from blocks.base import reveal
from blocks.services import Services
from cli.doctor.check import Check, Missing
from cve_agent.base.errors import Unsupported
from cve_agent.base.http import Http
from cve_agent.decisions.investigation.tools.npm import registry_document
from cve_agent.remedies.upstream.fedora import fedora_patches
from cve_agent.services.feeds.cve_records import fetch_cve_record
from cve_agent.services.feeds.epss import fetch_epss
from cve_agent.services.feeds.items import Skips
from cve_agent.services.feeds.kev import fetch_catalogue
from cve_agent.services.feeds.nvd import Nvd
from cve_agent.services.feeds.osv import Osv
from cve_agent.services.forges.transport import Transport
from cve_agent.settings import is_default
from cve_agent.triage.embedding.loading import load_embedder
from cve_agent.triage.settings import DATABASE_FILE
from cve_agent.triage.store import Store

# Public and in every feed, so that asking reveals nothing of the queue.
_CVE = "CVE-2021-44228"
_NPM_PACKAGE = "left-pad"


def checks(services: Services, package: str | None) -> Iterator[Check]:
    """A feed is asked if its address is set, or if discovery or a knowledge base would ask it."""
    settings, credentials = services.settings, services.credentials
    feeds, sources = settings.feeds, settings.discovery.sources
    has_base = bool(credentials.triage_database_url) or (settings.triage.folder() / DATABASE_FILE).exists()
    readers: dict[str, Callable[[], object]] = {
        "nvd": lambda: Nvd(feeds, reveal(credentials.nvd_api_key)).lookup([_CVE]),
        "osv": lambda: Osv(feeds).with_aliases(_CVE),
        "cve": lambda: fetch_cve_record(feeds, _CVE),
        "kev": lambda: fetch_catalogue(feeds, Skips()).entries,
        "epss": lambda: fetch_epss(feeds, [_CVE]),
    }
    for name, read in readers.items():
        is_public = is_default(feeds, f"{name}_url")
        if name in sources or has_base or not is_public:
            remedy = f"Check feeds.{name}_url" + (" and NVD_API_KEY." if name == "nvd" else ".")
            yield Check(name, partial(_feed, read), remedy, is_optional=is_public)
    if "fedora" in sources:
        is_public = is_default(settings.discovery, "fedora_url")
        yield Check(
            "fedora", partial(_fedora, services, package or "rpm"), "Check discovery.fedora_url.", is_public
        )
    if registry := settings.investigation.npm_registry:
        yield Check("npm", partial(_npm, registry), "Check investigation.npm_registry.")
    if has_base:
        remedy = "Check the data folder, or TRIAGE_DATABASE_URL."
        yield Check("knowledge base", partial(_knowledge_base, services), remedy)
    if settings.triage.embedding.provider == "openai":
        yield Check("embeddings", partial(_embeddings, services), "Check triage.embedding.")


def _feed(read: Callable[[], object]) -> str:
    if not read():
        raise Missing(f"it answers, but has nothing on {_CVE}")
    return "its answer is understood"


def _fedora(services: Services, package: str) -> str:
    transport = Transport(Http(), services.settings.retry.model_copy(update={"attempts": 1}), {})
    try:
        fedora_patches(transport, services.settings.discovery.fedora_url, package, _CVE)
    except Unsupported as reason:
        raise Missing(str(reason)) from None
    return f"the branches and spec of {package} can be read"


def _npm(registry: str) -> str:
    if not (registry_document(f"{registry}/{_NPM_PACKAGE}") or {}).get("versions"):
        raise Missing(f"it answers, but lists no release of {_NPM_PACKAGE}")
    return "its answer is understood"


def _knowledge_base(services: Services) -> str:
    with Store(services.settings.triage.folder(), services.credentials.triage_database_url) as store:
        if warning := store.kev_warning():
            raise Missing(warning)
    return "it opens, and its KEV catalogue is current"


def _embeddings(services: Services) -> str:
    vector = load_embedder(services.settings.triage.embedding, download=False).query("overflow")
    return f"the server gives {len(vector)} dimensions"
