"""Priorities for the ticket half, which must work with no knowledge base and reveal no CVE id."""

import logging
from collections.abc import Iterable
from pathlib import Path

from pydantic import SecretStr

from cve_agent.base.errors import AgentError
from cve_agent.result import Priority
from cve_agent.triage.settings import DATABASE_FILE, TriageSettings

log = logging.getLogger(__name__)


def priorities(
    cves: Iterable[str],
    settings: TriageSettings,
    data_dir: Path | None = None,
    database_url: SecretStr | None = None,
) -> dict[str, Priority]:
    """The priority of each CVE that the store knows. Empty if there is no store or it cannot be read."""
    folder = settings.folder(data_dir)
    if database_url is None and not (folder / DATABASE_FILE).exists():
        return {}
    from cve_agent.triage.store import Store

    try:
        with Store(folder, database_url) as store:
            found = store.priorities({cve.upper() for cve in cves})
            if found and (warning := store.kev_warning()):
                log.warning("%s", warning)
            return found
    except AgentError as error:
        log.warning("going on without priorities: %s", error)
        return {}
