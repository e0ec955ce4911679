"""How one vulnerability stands in one copy. Each rule either decides, or hands over to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.versions import suffix
from cve_agent.decisions.scan.carried import by_structure
from cve_agent.decisions.scan.finding import Standing, unknown
from cve_agent.decisions.scan.functions import Part
from cve_agent.decisions.scan.references import OwnFix, Ties, own_fix, ties
from cve_agent.decisions.scan.subjects import Listing
from cve_agent.decisions.scan.vulnerability import Vulnerability
from cve_agent.decisions.vetting import other_cves
from cve_agent.package.components.contents import Contents
from cve_agent.package.components.copies import Copy
from cve_agent.package.components.findings import Findings
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.components.manifests import Declared
from cve_agent.package.components.names import Names
from cve_agent.package.components.vendoring import folder_of, has_package, why_maybe_vendored, why_not_empty
from cve_agent.package.patches.mail import message_of
from cve_agent.package.shipping.names import is_program
from cve_agent.package.shipping.rewrites import rewritten_in_build
from cve_agent.remedies.backport.check import check_fix
from cve_agent.services.feeds.advisory import Import
from cve_agent.services.feeds.ranges import holds, spans
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.settings import ForgeSettings

FetchFixes = Callable[[OwnFix], list[Fix]]
"""May raise Unsupported or CollectionError."""
_NOT_COMPARED = "The fix itself was not compared with the code"


@dataclass(frozen=True)
class Subject:
    """A package, and the means of examining it."""

    package: str
    inventory: Inventory
    fetch_fixes: FetchFixes | None
    forges: ForgeSettings

    @cached_property
    def contents(self) -> Contents:
        return Contents(self.package, self.inventory.source, self.inventory.sbom, None)


@dataclass(frozen=True)
class Case:
    subject: Subject
    vulnerability: Vulnerability
    copy: Declared
    listings: Sequence[Listing]
    reported: bool = False
    """Another scanner finds this version affected."""

    @property
    def inventory(self) -> Inventory:
        return self.subject.inventory

    @cached_property
    def ties(self) -> Ties:
        return ties(self.vulnerability, self.inventory.downstream, self.subject.forges)

    @cached_property
    def answers(self) -> list[bool | None]:
        """For each listing, whether its ranges hold the copy."""
        copy = self.copy
        found = (
            {
                holds(each.affected, version, copy.component.ecosystem) if version else None
                for version in copy.versions
            }
            for each in self.listings
        )
        return [True if True in each else None if None in each else False for each in found]

    @property
    def is_outside(self) -> bool:
        return set(self.answers) == {False}

    @property
    def is_raised_out(self) -> bool:
        """A patch claims a version that is not known to be affected."""
        raised, ecosystem = self.copy.raised_to, self.copy.component.ecosystem
        return bool(raised and not any(holds(each.affected, raised, ecosystem) for each in self.listings))

    @property
    def is_inside(self) -> bool:
        return True in self.answers or (self.reported and not self.is_outside and bool(self.copy.version))


def standing(case: Case) -> Standing:
    try:
        return _standing(case)
    except (Unsupported, CollectionError) as error:
        return unknown(f"The copy could not be examined: {error}.")


def _standing(case: Case) -> Standing:
    copy = case.copy
    if copy.kind == "locked":
        return unknown(f"{_placed(case)} Only that file names it: its code was not found in the source.")
    if case.listings and all(each.relation == "namesake" for each in case.listings):
        return unknown(f"{_placed(case)} The advisory may be about another project of the same name.")
    doubt = _why_not_outside(case) if case.is_outside else None
    if case.is_outside and not doubt:
        return Standing("not_affected", "outside_range", (_placed(case),))
    if copy.kind == "vendored" and copy.packages == ():
        if doubt := why_not_empty(case.inventory, copy, [each.path for _, each in _imports(case)]):
            return unknown(f"{_placed(case)} No package of it is listed, but {doubt}.")
        said = f"{copy.file} lists no package of the module, and none of its files is there."
        return Standing("not_affected", "component_absent", (said,))
    if copy.kind != "vendored":
        return _unseen(case, doubt)
    if not case.inventory.files_of(copy):
        return _unseen(case, doubt, f"None of its files is in {copy.directory}.")
    parts, elsewhere = _parts(case)
    if not parts:
        missing = ", ".join(dict.fromkeys(each.path for _, each in _imports(case)))
        if elsewhere:
            return unknown(f"{_placed(case)} {missing} is not vendored there, but {elsewhere}.")
        said = f"The advisory is about {missing}, which is neither in {copy.file} nor in {copy.directory}."
        return Standing("not_affected", "package_absent", (said,))
    by_fix = _by_fix(case)
    return by_fix if isinstance(by_fix, Standing) else _by_patches(case, parts, doubt, elsewhere, by_fix)


def _placed(case: Case) -> str:
    copy, names = case.copy, (each.component.name for each in case.listings if each.relation == "alias")
    if not (copy.version or case.is_inside):
        taint = case.inventory.source.taint(copy.file) if copy.last_known else None
        return f"The version of the copy in {copy.file} is not known{f': {taint}' if taint else ''}."
    if case.is_inside:
        place = "in an affected range" if True in case.answers else "affected, by the scanner's word"
    else:
        place = "outside every affected range" if case.is_outside else "not comparable with the ranges"
    said = f"Version {copy.version or copy.last_known or copy.raised_to} ({copy.file}) is {place}"
    said += "".join(f" of {name}" for name in list(names)[:1]) + "."
    return said + (f" A patch writes {copy.raised_to} there, which proves nothing." if copy.raised_to else "")


def _why_not_outside(case: Case) -> str | None:
    copy, downstream = case.copy, case.inventory.downstream
    if case.reported:
        return "the scanner's own data puts it in one"
    if copy.kind == "vendored":
        if doubt := case.inventory.building.why_replaced(copy):
            return doubt
        if copy.packages and case.inventory.building.removes_files and not case.inventory.files_of(copy):
            return f"%prep may remove {copy.directory}, so that the build takes another copy"
        patched = case.inventory.patched_in(copy)
        patches = [patch for path, applied in patched.items() if is_program(path) for patch in applied]
        # A backported flaw would be in the packages that the advisory names.
        parts = _parts(case)[0] if patches else []
        paths = (path for path in patched if is_program(path) and any(p.holds(copy, path) for p in parts))
        near = [patch for path in paths for patch in patched[path]]
    else:
        patches = near = downstream.applied if copy.kind == "provides" else []
    if revert := next((each for each in patches if each in downstream.reverts), None):
        return f"{revert} reverts a change, which may be the fix"
    stated = None
    if copy.kind == "provides":
        stated = Findings(Names(copy.component.purl()), case.subject.contents).stated_for(copy)
    for listing in case.listings:
        seen = Copy(
            where=copy.file,
            version=copy.version,
            ecosystem=copy.component.ecosystem,
            patched_by=next(iter(near), None),
            orders_commits=listing.affected.ecosystem == "Go",
            stated=stated,
        )
        ranges = spans(listing.affected)
        if ranges is None and suffix(f"{copy.version}"):
            return "it is a snapshot or pre-release, and the ranges are not plain"
        if doubt := seen.why_not_outside(ranges or []):
            return doubt
    return None


def _unseen(case: Case, doubt: str | None, *remarks: str) -> Standing:
    """For a copy whose files are not at hand."""
    if case.ties.mentioning:
        patches = ", ".join(case.ties.mentioning)
        return unknown(f"{_placed(case)} {patches} may fix it, but the copy's files are not at hand.")
    return _unfixed(case, doubt, *remarks)


def _unfixed(case: Case, doubt: str | None, *remarks: str) -> Standing:
    imports = [each for _, each in _imports(case)]
    if case.is_inside and imports and all(each.systems and "linux" not in each.systems for each in imports):
        systems = ", ".join(dict.fromkeys(system for each in imports for system in each.systems))
        return unknown(_placed(case), f"It is a flaw only on {systems}, if the package builds for that.")
    if case.is_inside:
        return Standing("affected", "in_range", (_placed(case), *remarks))
    return unknown(_placed(case) + (f" But {doubt}." if doubt else ""), *remarks)


def _imports(case: Case) -> list[tuple[Listing, Import]]:
    """Empty if the whole component may be vulnerable."""
    if case.is_outside:
        listings = list(case.listings)
    else:
        listings = [
            each for each, answer in zip(case.listings, case.answers, strict=True) if answer is not False
        ]
    # Few databases name packages, so the silence of another is no claim that all of them are vulnerable.
    naming = {each.database for each in listings if each.affected.imports}
    silent = [each for each in listings if not each.affected.imports]
    if any(not naming or each.database in naming for each in silent):
        return []
    found = [(listing, each) for listing in listings for each in listing.affected.imports]
    paths = {each.path for _, each in found}
    packages = (each for each in silent if each.relation == "package" and each.component.name not in paths)
    return found + [(each, Import(path=each.component.name)) for each in packages]


def _parts(case: Case) -> tuple[list[Part], str | None]:
    """The vulnerable parts that the copy holds, and why it may hold the others too."""
    copy, imports = case.copy, _imports(case)
    if not imports or copy.packages is None:
        symbols = (symbol for _, each in imports for symbol in each.symbols)
        return [Part(copy.component.name, None, tuple(dict.fromkeys(symbols)))], None
    present: dict[tuple[str, bool], list[str]] = {}
    doubts: list[str | None] = []
    for listing, each in imports:
        module = listing.component.name if listing.relation == "alias" else copy.component.name
        folder = folder_of(each.path, module)
        if folder is not None and has_package(case.inventory, copy, folder):
            present.setdefault((folder, bool(each.symbols)), []).extend(each.symbols)
        elif listing.relation == "alias":
            doubts.append(f"the advisory gives the packages of {module}, whose layout may be another")
        else:
            doubts.append(why_maybe_vendored(case.inventory, copy, each.path, each.symbols))
    parts = [
        Part(f"{copy.component.name}/{folder}".rstrip("/"), folder, tuple(dict.fromkeys(symbols)))
        for (folder, _), symbols in present.items()
    ]
    return parts, next(filter(None, doubts), None)


def _by_fix(case: Case) -> Standing | str:
    """The engine's answer, or why the fix could not be compared."""
    fetch, copy = case.subject.fetch_fixes, case.copy
    if fetch is None:
        return "the scan is offline"
    fix = own_fix(case.vulnerability, copy, case.subject.forges)
    if not (fix.links or fix.review):
        return "the advisory gives no single fix that can be fetched from the component's repository"
    try:
        fixes = fetch(fix)
        found = check_fix(case.inventory.source, fixes, copy=copy)
    except (Unsupported, CollectionError) as error:
        return str(error)
    said = f"{', '.join(fix.links or [fixes[0].origin])}: {found.detail.rstrip('.')}."
    if found.state == "applies":
        return Standing("affected", "fix_applies", (_placed(case), said))
    if found.state != "present":
        is_patched = found.state != "does_not_fit" or _touching(case)
        return unknown(_placed(case), said) if is_patched else _unfixed(case, None, said)
    if not fix.is_whole:
        return "the advisory also names changes in other repositories"
    messages = [*found.carried_by, *(message_of(each.patch) for each in fixes)]
    if cve_ids(cve := case.vulnerability.id) and (others := other_cves(messages, cve)):
        return unknown(said, f"The fix or its patch names {', '.join(others[:3])}, and not {cve}.")
    if doubt := found.taint or case.inventory.building.why_unused(copy):
        return unknown(said, f"That proves nothing: {doubt}.")
    # The named commit may be a first attempt, which a later release completed.
    if not found.carried_by and case.is_inside:
        return unknown(said, f"{_placed(case)} No patch carries the fix, so it may not be all of it.")
    return Standing("patched", "fix_present", (said,), tuple(found.carried_by))


def _touching(case: Case) -> list[str]:
    """The patches that are for the vulnerability or raise the version, and that change the copy."""
    patched, copy = case.inventory.patched_in(case.copy), case.copy
    raising = case.inventory.downstream.patched.get(copy.file, []) if case.is_raised_out else []
    changing = {patch for path, patches in patched.items() if path != copy.file for patch in patches}
    return [each for each in dict.fromkeys((*case.ties.mentioning, *raising)) if each in changing]


def _by_patches(
    case: Case, parts: Sequence[Part], doubt: str | None, elsewhere: str | None, why_uncompared: str
) -> Standing:
    inventory, copy, tied = case.inventory, case.copy, case.ties
    uncompared = f"{_NOT_COMPARED}: {why_uncompared}."
    if not (touching := _touching(case)):
        remarks = [
            f"{each} names it, but does not change this copy."
            if each in inventory.downstream.applied
            else f"{each} names it, but %prep does not apply it."
            for each in tied.mentioning
        ]
        if remarks and (edit := _unseen_edit(case, parts)):
            return unknown(_placed(case), *remarks, f"The build may still do so: {edit}.")
        return _unfixed(case, doubt, *remarks)
    try:
        if set(touching).isdisjoint(tied.carrying):
            raise Unsupported("no patch says that it is the fix")
        if elsewhere:
            raise Unsupported(elsewhere)
        found = by_structure(inventory, copy, parts, tied)
    except Unsupported as reason:
        said = f"{', '.join(touching)} changes this copy, but is not shown to fix it: {reason}."
        return unknown(_placed(case), said, uncompared)
    return Standing(found.status, found.basis, (*found.evidence, uncompared))


def _unseen_edit(case: Case, parts: Sequence[Part]) -> str | None:
    source, copy = case.inventory.source, case.copy
    files = [path for path in case.inventory.files_of(copy) if any(part.holds(copy, path) for part in parts)]
    return next(filter(None, map(source.taint, files)), None) or rewritten_in_build(source, files)
