"""Finds a run's settings and secrets: in saved blocks if it names some, else in YAML and the environment."""

from pathlib import Path

from prefect.exceptions import ObjectNotFound
from pydantic import ValidationError

from blocks.base import ServiceBlock
from blocks.feeds import FeedsBlock
from blocks.forges import ForgesBlock
from blocks.jira import JiraBlock
from blocks.model import ModelBlock
from blocks.packaging import PackagingBlock
from blocks.pulp import PulpBlock
from blocks.store import StoreBlock
from blocks.workqueue import WorkqueueBlock
from cve_agent.base.credentials import Credentials
from cve_agent.base.errors import InputError
from cve_agent.base.schema import describe
from cve_agent.services.workqueue.settings import WorkqueueSettings
from cve_agent.settings import Settings, load_settings

BLOCK_TYPES: tuple[type[ServiceBlock], ...] = (
    JiraBlock,
    PulpBlock,
    PackagingBlock,
    ForgesBlock,
    ModelBlock,
    WorkqueueBlock,
    FeedsBlock,
    StoreBlock,
)


def load_setup(
    config: Path | None, workspace: Path | None, blocks: str | None
) -> tuple[Settings, Credentials]:
    settings, credentials = load_settings(config, workspace), Credentials()
    values: dict[str, object] = {}
    if credentials.workqueue_service_url:
        try:
            section = {**dict(settings.workqueue), "url": credentials.workqueue_service_url}
            values["workqueue"] = WorkqueueSettings.model_validate(section)
        except ValidationError as error:
            raise InputError(f"WORKQUEUE_SERVICE_URL: {describe(error)}") from None
    if blocks:
        for block_type in BLOCK_TYPES:
            values |= _load(block_type, blocks).values()
    sections = {name: value for name, value in values.items() if name in Settings.model_fields}
    # A secret that a block leaves empty may still come from the worker's environment.
    secrets = {name: value for name, value in values.items() if name in Credentials.model_fields and value}
    settings = settings.model_copy(update=sections)
    if fault := settings.stream_fault():
        raise InputError(f"with the blocks {blocks!r}: {fault}")
    return settings, credentials.model_copy(update=secrets)


def _load(block_type: type[ServiceBlock], name: str) -> ServiceBlock:
    title = f"the {block_type.get_block_type_name()} block {name!r}"
    try:
        block = block_type.load(name)
    except (RuntimeError, ValueError) as error:
        # Prefect's own message would quote the block's values.
        if isinstance(error.__cause__, ValidationError):
            raise InputError(f"{title}: {describe(error.__cause__)}") from None
        if block_type is StoreBlock and isinstance(error.__cause__, ObjectNotFound):
            # Release 0.1.0 registered none. Any other fault must not send a worker to its local store.
            return StoreBlock()
        raise InputError(f"{title} does not exist; `hummingbird-cve-agent register` creates it") from None
    assert isinstance(block, ServiceBlock)
    return block
