"""A build, and the package URLs by which scanners find it."""

from dataclasses import dataclass, field

from packageurl import PackageURL

from cve_agent.package.distribution import release_of_stream
from cve_agent.package.product import VENDORS
from cve_agent.result import BinaryRpm, Product


@dataclass(frozen=True, order=True)
class Build:
    name: str
    version: str = ""
    """Without it, a scanner takes the statement for every build."""
    release: str = ""
    stream: str | None = field(default=None, compare=False)
    product: Product | None = field(default=None, compare=False)
    """Older results have none."""

    def __str__(self) -> str:
        return "-".join(filter(None, (self.name, self.version, self.release)))

    def purls(self, vendor: str | None) -> dict[str, str]:
        """With the name of each. A binary RPM has no `arch`, so that it matches on every architecture."""
        product = self.product or self._guessed()
        vendor, purls = vendor or product.vendor, {}
        # The spec may be ahead of the build, and then only the names of its packages carry over.
        has_version = product.version == self.version
        has_release = has_version and product.release == self.release
        for each in product.binaries:
            if (has_version or not each.version) and (has_release or not each.release):
                binary = Build(each.name, each.version or self.version, each.release or self.release)
                purls[binary._purl(vendor, each.epoch if has_version else None)] = str(binary)
        return purls | {self._purl(vendor, product.epoch if has_version else None, arch="src"): f"{self}.src"}

    def _guessed(self) -> Product:
        release = release_of_stream(self.stream or "")
        vendor = VENDORS[release.profile if release else "hummingbird"]
        return Product(vendor=vendor, version=self.version, binaries=[BinaryRpm(name=self.name)])

    def _purl(self, vendor: str, epoch: str | None, **qualifiers: str) -> str:
        if epoch and epoch != "0":
            qualifiers["epoch"] = epoch
        version = f"{self.version}-{self.release}" if self.version else None
        return PackageURL("rpm", vendor, self.name, version, qualifiers).to_string()
