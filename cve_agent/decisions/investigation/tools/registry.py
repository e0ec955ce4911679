"""The tools as the model sees them, and the way from its call to their code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from cve_agent.base.schema import Section, describe
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.observation import Observation, refusal
from cve_agent.decisions.investigation.tools import fix_check, npm, package_files, probe, sboms, source, text
from cve_agent.result import EvidenceKind
from cve_agent.services.model.interface import Json, ToolDeclaration
from cve_agent.services.model.schemas import portable_schema


class _NoArguments(Section):
    pass


@dataclass(frozen=True)
class Tool:
    function: Callable[[Inquiry, Any], Observation]
    arguments: type[Section]
    kind: EvidenceKind

    def call(self, inquiry: Inquiry, arguments: Json | None) -> Observation:
        try:
            parsed = self.arguments.model_validate(arguments)
        except ValidationError as error:
            return refusal(self.kind, f"bad arguments: {describe(error)}"[:300], final=False)
        return self.function(inquiry, parsed)


TOOLS = {
    tool.function.__name__: tool
    for tool in (
        Tool(sboms.search_sbom, text.Query, "sbom"),
        Tool(package_files.list_package_files, _NoArguments, "package_file"),
        Tool(package_files.read_package_file, text.Window, "package_file"),
        Tool(package_files.search_package_files, text.Query, "package_file"),
        Tool(source.read_package_source, text.Window, "source"),
        Tool(source.search_package_source, source.SourceQuery, "source"),
        Tool(sboms.lookup_shipped_package, sboms.Lookup, "sbom"),
        Tool(npm.lookup_npm_release, npm.Release, "npm"),
        Tool(fix_check.check_upstream_fix, fix_check.Commit, "fix_check"),
        Tool(probe.probe_upstream, probe.Target, "upstream"),
    )
}
"""A function's docstring is its description to the model."""

DECLARATIONS = [
    ToolDeclaration(name, tool.function.__doc__ or name, portable_schema(tool.arguments))
    for name, tool in TOOLS.items()
]
