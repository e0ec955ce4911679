"""What kind of Prefect server this process is connected to."""

import os

from prefect.settings import get_current_settings

TEMPORARY_VARIABLE = "CVE_AGENT_TEMPORARY_SERVER"


def keeps_history() -> bool:
    """False on a command's temporary server, where nobody can read artifacts, tags or logs."""
    return not os.environ.get(TEMPORARY_VARIABLE)


def ui_url(path: str) -> str | None:
    return f"{get_current_settings().ui_url}/{path}" if keeps_history() else None
