"""Writes the published JSON Schemas: `make schemas`."""

import json
import sys
from pathlib import Path

from pydantic import BaseModel

from cve_agent.reporting.dashboard.report import QueueReport
from cve_agent.reporting.evaluation.report import EvalReport
from cve_agent.reporting.reviewing import ReviewReport
from cve_agent.reporting.scan_report import ScanReport
from cve_agent.reporting.sweep_report import SweepReport
from cve_agent.result import InvestigationResult

_MODELS: dict[str, type[BaseModel]] = {
    "result-v1.json": InvestigationResult,
    "sweep-report-v1.json": SweepReport,
    "eval-report-v1.json": EvalReport,
    "scan-report-v1.json": ScanReport,
    "queue-report-v1.json": QueueReport,
    "review-report-v1.json": ReviewReport,
}


def schema_files() -> dict[str, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        name: json.dumps(dialect | model.model_json_schema(), indent=1) + "\n"
        for name, model in _MODELS.items()
    }


if __name__ == "__main__":
    for name, text in schema_files().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
