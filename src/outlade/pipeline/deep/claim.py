"""What an export's manifest says was rendered, and with what."""

from dataclasses import dataclass

from outlade import __version__
from outlade.evidence.canonical import JsonObject
from outlade.evidence.names import stays_inside
from outlade.evidence.package import Package
from outlade.tables.table import RenderOptions, Table
from outlade.tables.zones import zone_rules_version


@dataclass(frozen=True)
class Claim:
    tables: tuple[Table, ...]
    """Their snapshots have no data."""
    options: RenderOptions
    renderer: JsonObject
    signed_pdfs: frozenset[str]

    def other_versions(self, libraries: JsonObject) -> str:
        """Where the renderer that is installed is not the one that was used; empty if nowhere."""
        installed = {"outlade": __version__, **libraries}
        if self.options.timezone != "UTC":
            installed["tzdata"] = zone_rules_version()
        return ", ".join(
            f"{name} {self.renderer.get(name)} (here {version})"
            for name, version in installed.items()
            if self.renderer.get(name) != version
        )


def read_claim(package: Package, predicate: JsonObject) -> Claim:
    options = RenderOptions.from_json(predicate["request"]["options"], package.read)
    options.check()
    tables = tuple(Table.from_json(dataset, b"") for dataset in predicate["datasets"])
    names = [table.name for table in tables]
    # They become the names of files in our scratch folder.
    if not all(stays_inside(name) and "/" not in name for name in (*names, options.name)):
        raise ValueError("a name leads outside the package")
    if not names or len(set(names)) < len(names) or not all(t.snapshot.columns for t in tables):
        raise ValueError("datasets need names of their own, and columns")
    signed = frozenset(file["name"] for file in predicate["files"] if "signature" in file)
    return Claim(tables, options, dict(predicate["renderer"]), signed)
