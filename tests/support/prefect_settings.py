"""Prefect parses its settings anew for each command, which is half the work of a test that runs one."""

import copy
import os
from contextlib import contextmanager
from functools import cache

import prefect.context
import prefect.logging.configuration
import pytest


def _once_per_environment(function):
    known = cache(lambda _variables, *arguments: function(*arguments))

    def call(*arguments):
        return known(frozenset(item for item in os.environ.items() if "PREFECT" in item[0]), *arguments)

    return call


@contextmanager
def parsed_once():
    settings = _once_per_environment(prefect.context.root_settings_context)
    logging = _once_per_environment(prefect.logging.configuration.load_logging_config)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prefect.context, "root_settings_context", settings)
        patch.setattr(
            prefect.logging.configuration, "load_logging_config", lambda path: copy.deepcopy(logging(path))
        )
        yield
