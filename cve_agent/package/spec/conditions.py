"""%if and its relatives. Behind a condition that cannot be known, every branch is read in doubt."""

import re
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.expression import as_text, calculate, truth
from cve_agent.package.spec.macros import Macros
from cve_agent.package.spec.unknown import is_known

CONDITIONAL = re.compile(r"\s*%(?:(if|ifn?arch|ifn?os|elif|elifarch|elifos)(?=\s|$)|(else|endif)(?!\w))")
_MAX_NESTING = 64


@dataclass
class _Branch:
    reading: bool
    open: bool
    """A later branch can still be taken."""
    doubt: str | None
    after_else: bool = False


class Conditions:
    def __init__(self, macros: Macros) -> None:
        self._macros = macros
        self._branches: list[_Branch] = []

    @property
    def depth(self) -> int:
        return len(self._branches)

    @property
    def reading(self) -> bool:
        return not self._branches or self._branches[-1].reading

    def expands(self, line: str) -> bool:
        """Whether rpm expands the macros of this line."""
        if self._branches and line.lstrip().startswith("%elif"):
            return self._branches[-1].open
        return self.reading

    def follow(self, found: re.Match[str]) -> None:
        keyword, argument = found[1] or found[2], found.string[found.end() :]
        if keyword.startswith("if"):
            if self.depth == _MAX_NESTING:
                raise Unsupported(f"conditions are nested over {_MAX_NESTING} deep")
            self._branches.append(_Branch(False, self.reading, self._macros.doubt))
        elif not self._branches or (keyword != "endif" and self._branches[-1].after_else):
            raise Unsupported(f"%{keyword} has no %if")
        if keyword == "endif":
            self._branches.pop()
        else:
            self._enter(self._branches[-1], keyword, argument)
        self._macros.doubt = self._branches[-1].doubt if self._branches else None

    def _enter(self, branch: _Branch, keyword: str, argument: str) -> None:
        branch.after_else = keyword == "else"
        holds = branch.open and (branch.after_else or self._holds(keyword.removeprefix("el"), argument))
        if isinstance(holds, str):
            branch.doubt = branch.doubt or self._macros.unknowns.why(holds)
        branch.reading = bool(holds)
        branch.open = branch.open and holds is not True

    def _holds(self, keyword: str, argument: str) -> bool | str:
        """The answer, or the text that keeps it from being known."""
        if keyword == "if":
            self._macros.spend(len(argument) // 4)
            try:
                value = calculate(argument)
            except Unsupported:
                if is_known(argument) and not self._macros.doubt:
                    raise
                return argument or " "
            holds = truth(value)
            return as_text(value) if holds is None else holds
        current = self._macros.value("_target_cpu" if keyword.endswith("arch") else "_target_os")
        listed = current.lower() in argument.lower().replace(",", " ").split()
        if not is_known(current) or not (listed or is_known(argument)):
            return current + argument
        return listed != keyword.startswith("ifn")
