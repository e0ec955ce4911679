"""What kind of Prefect server this process is connected to."""

import os

TEMPORARY_VARIABLE = "CVE_AGENT_TEMPORARY_SERVER"


def keeps_history() -> bool:
    """False on a command's temporary server, where nobody can read artifacts, tags or logs."""
    return not os.environ.get(TEMPORARY_VARIABLE)
