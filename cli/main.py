"""The entry point. A command's module is imported only when that command runs."""

import atexit
import gc
import importlib
import logging
import pkgutil
import sys
from typing import Any

import click

from cli import commands
from cli.signals import ended_by_signals
from cve_agent.base import telemetry
from cve_agent.base.errors import AgentError, InputError, describe
from cve_agent.base.logs import ScopedFormatter, printable
from cve_agent.base.scratch import close_folders


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The program's start, where what concerns the whole process is set."""
        # Most objects belong to modules and live until exit, so frequent collections find nothing.
        gc.set_threshold(20_000, 5, 5)
        atexit.register(gc.freeze)
        with ended_by_signals():
            return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"cli.commands.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except AgentError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of the output has gone.
        except OSError as error:
            click.echo(f"Error: {printable(describe(error))}", err=True)
            ctx.exit(1)


class _StderrHandler(logging.Handler):
    """Looks sys.stderr up for each line, because a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hummingbird-cve-agent")
def main() -> None:
    """Settle CVE tickets and prepare verified RPM backports.

    Data goes to stdout, logs to stderr. Exit status: 0 a verdict was reached, 1 a ticket or a write
    failed, 2 bad usage or configuration.
    """
    telemetry.turn_off()
    close_folders()
    handler = _StderrHandler()
    handler.setFormatter(ScopedFormatter())
    logger = logging.getLogger("cve_agent")
    logger.handlers = [*(kept for kept in logger.handlers if not isinstance(kept, _StderrHandler)), handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False
