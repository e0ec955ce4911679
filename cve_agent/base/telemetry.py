"""Turns the telemetry of our libraries off, unless the user has set it. Must run before they load."""

import os

OFF = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    # Its plugins report each validation, and the search for them reads every installed distribution.
    "PYDANTIC_DISABLE_PLUGINS": "__all__",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def turn_off() -> None:
    for name, value in OFF.items():
        os.environ.setdefault(name, value)
