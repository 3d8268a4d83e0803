import hashlib
import io
import json
import subprocess
import sys
import warnings

import pikepdf
import pypdf
import pytest
from cryptography.hazmat.primitives.serialization import Encoding

from outlade.errors import CheckError, InputError
from outlade.evidence.manifest import Contents, Provenance
from outlade.evidence.output import FolderOutput, MemoryOutput
from outlade.evidence.timestamps import load_roots
from outlade.pades.check import check_pdf
from outlade.pades.files import sign_files
from outlade.pipeline.seal import seal
from outlade.pipeline.signing import load_signing
from tests.support.authority import issue, write_signing_config
from tests.support.tools import run_tool

with warnings.catch_warnings(action="ignore"):
    from asn1crypto.x509 import Certificate
    from pyhanko.pdf_utils.reader import PdfFileReader
    from pyhanko.sign.validation import validate_pdf_signature, validate_pdf_timestamp
    from pyhanko_certvalidator import ValidationContext


def blank_pdf(*, change=None, **options):
    pdf = pikepdf.new()
    for _ in range(2):
        pdf.add_blank_page()
    if change:
        change(pdf)
    stream = io.BytesIO()
    pdf.save(stream, **options)
    return stream.getvalue()


def signing_with(tmp_path, **settings):
    return load_signing(write_signing_config(tmp_path / "outlade.toml", **settings))


@pytest.fixture
def signing(authority, tmp_path):
    return signing_with(tmp_path, certificate=authority.issue().write_pem(tmp_path / "signer.pem"))


def seal_pdf(tmp_path, signing, data, **details):
    """The signed file's path and its entry in the manifest."""
    output = FolderOutput(tmp_path)
    file = output.write("a.pdf", data, pages=2, **details)
    sealed = seal(output, Contents("merge", {}, (file,)), Provenance(), signing)
    manifest = json.loads(sealed.manifest)
    path = tmp_path / "a.pdf"
    assert manifest["subject"][0]["digest"]["sha256"] == sha256(path.read_bytes())
    return path, manifest["predicate"]["files"][0]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def assert_poppler_accepts(authority, path):
    report = authority.pdfsig(path)
    for line in ("Total document signed", "Signature is Valid", "Certificate is Trusted"):
        assert line in report, report
    assert "ETSI.CAdES.detached" in report


def pyhanko_status(authority, path, validate):
    root = Certificate.load(authority.identity.certificate.public_bytes(Encoding.DER))
    (signature,) = PdfFileReader(io.BytesIO(path.read_bytes()), strict=True).embedded_signatures
    return validate(signature, ValidationContext(trust_roots=[root]))


@pytest.mark.parametrize(
    "data",
    [
        blank_pdf(),
        blank_pdf().rstrip(),
        blank_pdf(object_stream_mode=pikepdf.ObjectStreamMode.generate),
    ],
    ids=["table", "no final newline", "object streams"],
)
def test_a_sealed_pdf_is_signed_and_keeps_its_unsigned_bytes(authority, signing, tmp_path, data):
    path, entry = seal_pdf(tmp_path, signing, data)
    assert_poppler_accepts(authority, path)
    signed = path.read_bytes()
    assert signed.startswith(data)
    assert len(signed) - len(data) <= signing.pdf_room
    assert entry["unsigned"] == {"size": len(data), "sha256": sha256(data)}
    assert entry["signature"]["signer"] == "CN=Acme Billing"
    assert entry["signature"]["profile"] == "PAdES-B-B"
    assert len(pypdf.PdfReader(path, strict=True).pages) == 2


@pytest.mark.parametrize("bits", [None, 3072], ids=["ecdsa", "rsa"])
def test_pkcs12_with_a_timestamp(authority, server, tmp_path, bits):
    identity = authority.issue("Société Générale d'Essai", usage="content_commitment", bits=bits)
    signing = signing_with(
        tmp_path,
        certificate=identity.write_pkcs12(tmp_path / "signer.p12", "pässword"),
        certificate_password="pässword",
        reason="Émis (tel quel) \\ 仓库",
        timestamp_url=server.url,
        timestamp_roots=authority.root,
    )
    path, entry = seal_pdf(tmp_path, signing, blank_pdf())
    assert_poppler_accepts(authority, path)
    status = pyhanko_status(authority, path, validate_pdf_signature)
    assert status.bottom_line
    assert status.timestamp_validity.trusted
    recorded = entry["signature"]
    assert recorded["profile"] == "PAdES-B-T"
    assert recorded["timestamp"]["time"][:19] == f"{status.timestamp_validity.timestamp:%FT%T}"
    (field,) = pypdf.PdfReader(path).get_fields().values()
    assert field["/V"]["/Reason"] == "Émis (tel quel) \\ 仓库"
    with path.open("rb") as stream:
        assert check_pdf(stream, load_roots([authority.root])) == recorded
        with pytest.raises(CheckError, match="no trusted root"):
            check_pdf(stream, [issue("Another root", usage="key_cert_sign").certificate])


def test_an_authority_alone_stamps_the_pdf_and_the_manifest(authority, server, tmp_path):
    signing = signing_with(tmp_path, timestamp_url=server.url)
    path, entry = seal_pdf(tmp_path, signing, blank_pdf())
    status = pyhanko_status(authority, path, validate_pdf_timestamp)
    assert (status.intact, status.valid, status.trusted) == (True, True, True)
    assert entry["signature"]["timestamp"]["authority"] == "CN=Test time"
    files = ("-data", "manifest.json", "-in", "manifest.tsr", "-CAfile", authority.root)
    assert "Verification: OK" in run_tool("openssl", "ts", "-verify", *files, cwd=tmp_path)


def test_fields_and_links_survive(authority, signing, tmp_path):
    def add_form(pdf):
        field = pdf.make_indirect(
            pikepdf.Dictionary(
                Subtype=pikepdf.Name.Widget,
                FT=pikepdf.Name.Tx,
                T="Outlade signature 1",
                V="/ByteRange[ >> 11",
                Rect=[0, 0, 9.5, 9],
            )
        )
        pdf.pages[0].Annots = pdf.make_indirect(pikepdf.Array([field]))
        pdf.Root.AcroForm = pdf.make_indirect(pikepdf.Dictionary(Fields=[field], DA="/F 9 Tf"))

    path, _ = seal_pdf(tmp_path, signing, blank_pdf(change=add_form))
    assert_poppler_accepts(authority, path)
    reader = pypdf.PdfReader(path, strict=True)
    fields = reader.get_fields()
    assert fields["Outlade signature 1"]["/V"] == "/ByteRange[ >> 11"
    assert fields["Outlade signature 2"]["/FT"] == "/Sig"
    assert reader.trailer["/Root"]["/AcroForm"]["/DA"] == "/F 9 Tf"
    assert len(reader.pages[0]["/Annots"]) == 2


def test_only_our_own_unsigned_pdfs_are_signed(signing):
    output, data = MemoryOutput(), blank_pdf()
    files = (
        output.write("originals/exhibit.pdf", data, pages=2),
        output.write("done.pdf", data, pages=2, signature={"verified": True}),
        output.write("attachment.pdf", data),
    )
    sealed = seal(output, Contents("merge", {}, files), Provenance(), signing)
    assert sealed.contents.files[:3] == files
    assert {output.files[file.name] for file in files} == {data}


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda data: data.replace(b"612", b"613", 1), "has changed"),
        (lambda data: data + b"\n% more\n", "whole file"),
        (lambda data: data.replace(b"/Contents<30", b"/Contents<31"), "cannot be read"),
        (lambda data: data[: data.index(b"%%EOF") + 6], "cannot be read"),
    ],
)
def test_a_damaged_file_fails_the_check(signing, tmp_path, damage, reason):
    path, _ = seal_pdf(tmp_path, signing, blank_pdf())
    with pytest.raises(CheckError, match=reason):
        check_pdf(io.BytesIO(damage(path.read_bytes())))


def test_a_wrong_signature_is_never_written(signing):
    output, data = MemoryOutput(), blank_pdf()
    files = [output.write("a.pdf", data, pages=2)]
    with pytest.raises(CheckError, match="has changed"):
        list(sign_files(output, files, signing.pdf.slot, lambda _: signing.pdf.sign([bytes(32)])))
    assert output.files["a.pdf"] == data


def test_signing_can_be_repeated_but_not_over_other_bytes(signing):
    output = MemoryOutput()
    files = [output.write("a.pdf", blank_pdf(), pages=2)]
    for _ in range(2):
        list(sign_files(output, files, signing.pdf.slot, signing.pdf.sign))
    assert output.files["a.pdf"].count(b"/ByteRange") == 1
    output.files["a.pdf"] = output.files["a.pdf"].replace(b"612", b"613")
    with pytest.raises(CheckError, match="changed since it was checked"):
        list(sign_files(output, files, signing.pdf.slot, signing.pdf.sign))


def test_a_capped_file_is_not_signed_past_its_cap(signing, tmp_path):
    data = blank_pdf()
    seal_pdf(tmp_path, signing, data, max_size=len(data) + signing.pdf_room)
    with pytest.raises(CheckError, match="its cap"):
        seal_pdf(tmp_path, signing, data, max_size=len(data) + 100)


@pytest.mark.parametrize(
    ("days", "code"), [((-9, -1), "certificate_expired"), ((1, 9), "certificate_not_yet_valid")]
)
def test_a_certificate_out_of_its_time_is_not_retried(authority, tmp_path, days, code):
    certificate = authority.issue(days=days).write_pem(tmp_path / "signer.pem")
    with pytest.raises(InputError) as caught:
        seal_pdf(tmp_path, signing_with(tmp_path, certificate=certificate), blank_pdf())
    assert (caught.value.code, caught.value.retryable) == (code, False)


def test_pem_with_a_separate_locked_key_and_the_chain_in_any_order(authority, tmp_path):
    identity = authority.issue()
    (tmp_path / "chain.pem").write_bytes(authority.root.read_bytes() + identity.chain_pem)
    (tmp_path / "key.pem").write_bytes(identity.key_pem("open"))
    signing = signing_with(
        tmp_path, certificate="chain.pem", certificate_key="key.pem", certificate_password="open"
    )
    assert_poppler_accepts(authority, seal_pdf(tmp_path, signing, blank_pdf())[0])


def test_unusable_certificates_are_refused_with_their_cause(authority, tmp_path):
    identity = authority.issue()
    identity.write_pkcs12(tmp_path / "a.p12", "right")
    (tmp_path / "no-key.pem").write_bytes(identity.chain_pem)
    (tmp_path / "other-key.pem").write_bytes(authority.issue().key_pem() + identity.chain_pem)
    authority.issue(usage="key_agreement").write_pem(tmp_path / "usage.pem")
    authority.issue(bits=1024).write_pem(tmp_path / "weak.pem")
    causes = {
        "a.p12": "certificate_password",
        "no-key.pem": "certificate_key",
        "other-key.pem": "belongs to the private key",
        "usage.pem": "key usage",
        "weak.pem": "2048 bits",
    }
    for name, cause in causes.items():
        password = {"certificate_password": "wr0ng"} if name == "a.p12" else {}
        with pytest.raises(InputError, match=cause) as caught:
            signing_with(tmp_path, certificate=name, **password)
        assert "wr0ng" not in str(caught.value)


@pytest.mark.parametrize(
    "settings", [{"certificate_key": "key.pem"}, {"timestamp_url": "u:s3cret@example.test"}]
)
def test_half_a_setting_is_refused(tmp_path, settings):
    with pytest.raises(InputError) as caught:
        signing_with(tmp_path, **settings)
    assert caught.value.code == "bad_config"
    assert "s3cret" not in str(caught.value)


def test_a_supplied_key_signs_manifests(authority, tmp_path):
    identity = authority.issue()
    (tmp_path / "key.pem").write_bytes(identity.key_pem())
    public = run_tool("openssl", "pkey", "-in", tmp_path / "key.pem", "-pubout")
    assert signing_with(tmp_path, key="key.pem").key.public.pem == public


def test_sealing_without_settings_loads_no_heavy_library(tmp_path):
    script = """
import sys
from outlade.evidence.manifest import Contents, Provenance
from outlade.evidence.output import MemoryOutput
from outlade.pipeline.seal import seal
from outlade.pipeline.signing import load_signing
seal(MemoryOutput(), Contents("export", {}, ()), Provenance(), load_signing())
print(*{"pydantic", "pikepdf", "httpx", "asn1crypto"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b""
