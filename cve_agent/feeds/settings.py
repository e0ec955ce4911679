"""The `feeds` section: where public vulnerability data comes from."""

from cve_agent.schema import Section


class FeedSettings(Section):
    pass
