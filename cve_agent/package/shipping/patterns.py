"""Shell patterns for paths, in which a component `**` stands for any number of directories."""

from fnmatch import fnmatchcase

from cve_agent.package.shipping.files import ancestors


def is_pattern(word: str) -> bool:
    return "*" in word or "?" in word or "[" in word


def matches(pattern: str, path: str) -> bool:
    if not is_pattern(pattern):
        return pattern == path
    names = path.split("/")
    reached = {0}
    for part in pattern.split("/"):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], part)}
        if not reached:
            return False
    return len(names) in reached


def covers(pattern: str, path: str) -> bool:
    """Whether it matches the path or a directory that holds it."""
    return any(matches(pattern, each) for each in (path, *ancestors(path)))
