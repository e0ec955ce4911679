"""Real source RPMs, made by rpmbuild."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


def source_rpm(directory, **macros):
    """The NVR and the content of the source RPM of a package directory that holds its archives."""
    if not shutil.which("rpmbuild"):
        pytest.skip("rpmbuild is not installed")
    with tempfile.TemporaryDirectory() as top:
        macros = {"_topdir": top, "_sourcedir": directory, "dist": ".hum1"} | macros
        defines = [f"--define={name} {value}" for name, value in macros.items()]
        command = ["rpmbuild", "-bs", "--nodeps", *defines, *directory.glob("*.spec")]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        (built,) = Path(top, "SRPMS").iterdir()
        return built.name.removesuffix(".src.rpm"), built.read_bytes()
