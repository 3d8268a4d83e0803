"""Small packages made by the real pipeline, and ways to tamper with them."""

import json
import zipfile
from dataclasses import dataclass

from outlade.evidence.canonical import canonical_json
from outlade.evidence.envelope import sign_envelope
from outlade.evidence.keys import Keyring
from outlade.evidence.manifest import Contents
from outlade.pipeline.signing import Signing
from outlade.pipeline.stages import make_package

FILES = {"rows.csv": b"id\r\n1\r\n", "Übersicht.txt": b"pages"}


@dataclass
class FixedFiles:
    """A kind of work that writes the bytes that it was given."""

    files: dict
    complete: bool = True

    def capture(self, scratch, progress):
        return self

    def render(self, output, progress):
        records = tuple(output.write(name, data) for name, data in self.files.items())
        return Contents("export", {}, records, complete=self.complete)

    def check(self, output, contents, progress):
        return contents


def package_of(out, files=FILES, *, key=None, complete=True):
    signing = Signing(key or Keyring.default().signing_key())
    return make_package(FixedFiles(files, complete), out, signing).path


def sign_again(package, change, key=None):
    """Edit the manifest and sign it anew, as a holder of the key could."""
    statement = json.loads((package / "manifest.json").read_bytes())
    change(statement)
    manifest = canonical_json(statement)
    (package / "manifest.json").write_bytes(manifest)
    envelope = sign_envelope(manifest, key or Keyring.default().signing_key())
    (package / "manifest.dsse.json").write_bytes(envelope)


def zip_of(package, rename=str, extra=()):
    path = package.with_suffix(".zip")
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(package.rglob("*")):
            archive.write(file, rename(file.relative_to(package).as_posix()))
        for name, data in extra:
            archive.writestr(name, data)
    return path
