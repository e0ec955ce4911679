"""What a run has spent on the model, and whether it may spend more."""

import threading

from cve_agent.base.errors import AgentError, InputError
from cve_agent.result import ModelUsage
from cve_agent.services.model.settings import ModelSettings


class BudgetSpent(AgentError):
    """The ticket waits for a later sweep; nothing is cached or written for it."""


class Budget:
    def __init__(self) -> None:
        self.cap_usd: float | None = None
        self.spent = ModelUsage()
        self._lock = threading.Lock()

    def cap(self, usd: float | None, model: ModelSettings | None) -> None:
        if usd and model and not (model.input_price or model.output_price):
            raise InputError("a spending cap needs model.input_price and model.output_price")
        self.cap_usd = usd

    def check(self) -> None:
        if self.cap_usd is not None and self.spent.cost_usd >= self.cap_usd:
            raise BudgetSpent(f"the sweep's spending cap of ${self.cap_usd:g} was reached")

    def charge(self, usage: ModelUsage) -> None:
        with self._lock:
            self.spent += usage
