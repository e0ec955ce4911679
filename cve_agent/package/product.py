"""The names that scanners know a package's RPMs by."""

from cve_agent.base.errors import Unsupported
from cve_agent.base.identifiers import PACKAGE_NAME
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.plan import Build, Spec
from cve_agent.package.spec.settings import ProfileName
from cve_agent.result import BinaryRpm, Product

VENDORS: dict[ProfileName, str] = {
    "hummingbird": "hummingbird",
    "fedora": "fedora",
    "centos-stream": "centos",
    "azure-linux": "azurelinux",
}
"""The ID in each distribution's os-release, which scanners make the namespace of a package URL."""


def product_of(spec: Spec) -> Product:
    main = spec.builds[0]
    binaries = (
        _binary(build, name)
        for build in spec.builds
        for name in build.packages
        if PACKAGE_NAME.fullmatch(name)
    )
    return Product(
        vendor=VENDORS[spec.settings.profile],
        epoch=main.epoch,
        version=main.version,
        release=main.release,
        binaries=list(dict.fromkeys(filter(None, binaries))),
    )


def readable_product(source: PackageSource) -> Product | None:
    try:
        return product_of(source.spec)
    except Unsupported:
        return None


def _binary(build: Build, name: str) -> BinaryRpm | None:
    """None if it has a version of its own that cannot be known."""
    own = {tag: value for package, tag, value in build.own_tags if package == name}
    return None if None in own.values() else BinaryRpm(name=name, **{"epoch": build.epoch, **own})
