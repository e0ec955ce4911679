import json
from pathlib import Path

import click

from cli import options
from cve_agent.base.errors import AgentError
from cve_agent.base.identifiers import PACKAGE_NAME
from cve_agent.base.logs import printable

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@options.config_option
@options.workspace_option
@options.blocks_option
@click.option(
    "--package", metavar="NAME", help="The package to read from each service. Default: the first ticket's."
)
def command(config: Path | None, workspace: Path | None, blocks: str | None, package: str | None) -> None:
    """Read once from each configured service, as a run would, and say how to mend each failure.

    It writes to no service. It downloads one package's source, and makes one tiny model call if a model is
    set. Exit status 2: a check failed.
    """
    if package and not PACKAGE_NAME.fullmatch(package):
        raise click.BadParameter("is not a package's name", param_hint="--package")
    from cli.doctor.check import Missing
    from cli.doctor.set_up import checks
    from cli.running import named_services

    findings = []
    with named_services(config, workspace, blocks) as services:
        planned = list(checks(services, package))
        width = max(len(check.name) for check in planned)
        for check in planned:
            try:
                status, detail = "ok", check.run()
            except AgentError as error:
                is_warning = check.is_optional or isinstance(error, Missing)
                status, detail = "warning" if is_warning else "failed", str(error)
            remedy = None if status == "ok" else check.remedy
            findings.append({"check": check.name, "status": status, "detail": detail, "remedy": remedy})
            line = (
                f"{click.style(f'{status:8}', fg=_COLOURS[status])}{check.name:{width}} {printable(detail)}"
            )
            click.echo(f"{line}\n{'':{width + 9}}{remedy}" if remedy else line, err=True)
    options.emit(json.dumps({"checks": findings}, indent=2))
    raise SystemExit(2 if any(finding["status"] == "failed" for finding in findings) else 0)
