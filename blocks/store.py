from pydantic import Field, SecretStr

from blocks.base import ServiceBlock


class StoreBlock(ServiceBlock):
    """The database that remembers results, branches and submissions. Several machines must share one."""

    _block_type_name = "CVE Agent Store"

    store_database_url: SecretStr | None = Field(
        default=None, description="Empty: SQLite in the data folder."
    )
