"""Prefect is most of what the tests cost. These spare it the work that a test does not look at."""

import os
import shutil
import sqlite3
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import pytest
from filelock import FileLock

from deployments import local_server


def thrifty_path():
    """A PYTHONPATH with which Prefect's programs start sooner."""
    return os.pathsep.join(filter(None, [str(Path(__file__).with_name("startup")), os.getenv("PYTHONPATH")]))


class Template:
    """A server's home after its first start, which goes mostly on migrations and Prefect's own blocks."""

    def __init__(self, folder):
        self.home, self.database = folder / "prefect-template", folder / "prefect-template.db"

    def make(self):
        """Once for all the processes of a test run."""
        with FileLock(self.home.with_suffix(".lock")):
            if not self.database.exists():
                with local_server.lasting_server(self.home) as server:
                    server.wait_until_ready()
                with (
                    closing(sqlite3.connect(self.home / "prefect.db")) as made,
                    closing(sqlite3.connect(self.home / "copy.db")) as copy,
                ):
                    made.backup(copy)
                (self.home / "copy.db").rename(self.database)

    def copy_to(self, home):
        """Returns the settings for a server in `home`. Without a template it starts from nothing."""
        if not self.database.exists():
            return {}
        home.mkdir(parents=True, mode=0o700)
        shutil.copy(self.database, home / "prefect.db")
        return {
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.home / "ui"),
        }


@contextmanager
def small_server(home):
    """A command's temporary server, outside the scratch folders that tests count and remove."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local_server, "scratch_dir", lambda: nullcontext(home))
        with local_server.temporary_server() as server:
            patch.undo()
            yield server


@contextmanager
def unrecorded(server):
    """Flows still make their artifacts, links and locks, but on the small server, with no events or logs."""
    from prefect.concurrency.services import ConcurrencySlotAcquisitionWithLeaseService as Slots
    from prefect.events.clients import NullEventsClient
    from prefect.events.worker import EventsWorker

    from deployments import connection

    settings = {
        "PREFECT_API_URL": server.url,
        "PREFECT_API_AUTH_STRING": server.password,
        "PREFECT_LOGGING_TO_API_ENABLED": "false",
        "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "false",
        "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
    }
    with pytest.MonkeyPatch.context() as patch, connection.prefect_environment(settings):
        # The small server has no route for the greeting.
        patch.setattr(connection, "_check", lambda _url: server.wait_until_ready())
        EventsWorker.set_client_override(NullEventsClient)
        # It keeps its first client, and so would take slots from one server that are given back to the other.
        Slots.drain_all(timeout=10)
        try:
            yield
        finally:
            Slots.drain_all(timeout=10)
            EventsWorker.set_client_override(None)
