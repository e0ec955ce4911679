"""Applies file actions to a folder: all of them or none."""

import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from cve_agent.base.errors import AgentError
from cve_agent.result import FileAction


def apply_actions(root: Path, actions: Sequence[FileAction]) -> None:
    """Each file is written beside its place first. Only renames remain, and a failure undoes those."""
    targets = [(root / action.file_path).resolve() for action in actions]
    try:
        with ExitStack() as cleanup:
            for action, target in zip(actions, targets, strict=True):
                cleanup.callback(_beside(target, "new").unlink, missing_ok=True)
                _beside(target, "new").write_bytes(action.data)
                if action.action == "update":
                    cleanup.callback(_beside(target, "old").unlink, missing_ok=True)
                    shutil.copy2(target, _beside(target, "old"))
                    shutil.copymode(target, _beside(target, "new"))
            _put_in_place(actions, targets)
    except OSError as error:
        raise AgentError(f"nothing was written: {error.filename}: {error.strerror}") from None


def _put_in_place(actions: Sequence[FileAction], targets: list[Path]) -> None:
    with ExitStack() as undo:
        for action, target in zip(actions, targets, strict=True):
            if action.action == "create":
                target.touch(exist_ok=False)
                undo.callback(target.unlink)
            _beside(target, "new").replace(target)
            if action.action == "update":
                undo.callback(_beside(target, "old").replace, target)
        undo.pop_all()


def _beside(target: Path, kind: str) -> Path:
    return target.with_name(f".{target.name[:200]}.{os.getpid()}.{kind}")
