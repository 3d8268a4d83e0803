"""A certificate authority, and a timestamp server on loopback whose tokens openssl makes."""

import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import pkcs12

from tests.support.tools import run_tool, tool

PEM = serialization.Encoding.PEM
_USAGES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"),
    *("key_agreement", "key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)


@dataclass(frozen=True)
class Identity:
    key: object
    certificate: x509.Certificate
    issuers: tuple = ()

    @property
    def chain_pem(self):
        return b"".join(c.public_bytes(PEM) for c in (self.certificate, *self.issuers))

    def key_pem(self, password=None):
        return self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, _locked(password))

    def write_pem(self, path):
        path.write_bytes(self.key_pem() + self.chain_pem)
        return path

    def write_pkcs12(self, path, password):
        parts = (self.key, self.certificate, self.issuers, _locked(password))
        path.write_bytes(pkcs12.serialize_key_and_certificates(b"signer", *parts))
        return path


def _locked(password):
    if password:
        return serialization.BestAvailableEncryption(password.encode())
    return serialization.NoEncryption()


def issue(name, issuer=None, *, usage="digital_signature", stamps=False, days=(-1, 30), bits=None):
    """An ECDSA identity, or RSA with `bits`. It signs itself if there is no issuer."""
    key = rsa.generate_private_key(65537, bits) if bits else ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    first, last = (datetime.now(UTC) + timedelta(days=offset) for offset in days)
    issuer_name = issuer.certificate.subject if issuer else subject
    builder = (
        x509.CertificateBuilder(
            issuer_name, subject, key.public_key(), x509.random_serial_number(), first, last
        )
        .add_extension(x509.BasicConstraints(usage == "key_cert_sign", None), critical=True)
        .add_extension(x509.KeyUsage(**{u: u == usage for u in _USAGES}), critical=True)
    )
    if stamps:
        purposes = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING])
        builder = builder.add_extension(purposes, critical=usage != "key_cert_sign")
    certificate = builder.sign(issuer.key if issuer else key, hashes.SHA256())
    return Identity(key, certificate, (issuer.certificate, *issuer.issuers) if issuer else ())


class CertificateAuthority:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.identity = issue("Test root", usage="key_cert_sign", days=(-400, 400))
        self.root = self.folder / "root.pem"
        self.root.write_bytes(self.identity.chain_pem)

    def issue(self, name="Acme Billing", **options):
        return issue(name, self.identity, **options)

    def pdfsig(self, pdf):
        """What poppler says of a file's signatures when it trusts this authority alone."""
        store = self.folder / "nss"
        if not store.exists():
            store.mkdir()
            run_tool("certutil", "-N", "-d", f"sql:{store}", "--empty-password")
            run_tool("certutil", "-A", "-d", f"sql:{store}", "-n", "r", "-tC,C,C", "-i", self.root)
        # These certificates name no revocation server, so pdfsig asks none.
        command = [tool("pdfsig"), "-nssdir", f"sql:{store}", pdf]
        return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


_OPENSSL_SETTINGS = """
[tsa]
default_tsa = test
[test]
serial = serial
signer_cert = signer.pem
signer_key = signer.pem
certs = issuer.pem
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = {digests}
"""


class TimestampServer(HTTPServer):
    """Answers with each of `scripted` (a status, or a body) before it answers properly."""

    def __init__(self, authority, digests):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.scripted = []
        self.requests = 0
        self._folder = authority.folder / f"timestamps-{self.server_port}"
        self._folder.mkdir()
        # Like public ones: RSA, below an issuer that is itself limited to timestamps.
        issuer = authority.issue("Test time issuer", usage="key_cert_sign", stamps=True)
        issue("Test time", issuer, stamps=True, bits=2048).write_pem(self._folder / "signer.pem")
        (self._folder / "issuer.pem").write_bytes(issuer.certificate.public_bytes(PEM))
        (self._folder / "tsa.cnf").write_text(_OPENSSL_SETTINGS.format(digests=digests))
        self._openssl = tool("openssl")

    def reply(self, query):
        (self._folder / "query").write_bytes(query)
        command = [self._openssl, "ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query"]
        return subprocess.run(command, cwd=self._folder, capture_output=True, check=True).stdout


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        query = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests += 1
        answer = self.server.scripted.pop(0) if self.server.scripted else self.server.reply(query)
        status, body = (answer, b"") if isinstance(answer, int) else (200, answer)
        self.send_response(status)
        self.send_header("Content-Type", "application/timestamp-reply")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def timestamp_server(authority, digests="sha256"):
    with TimestampServer(authority, digests) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def write_signing_config(path, **settings):
    lines = [f"{name} = '{value}'" for name, value in settings.items()]
    path.write_text("\n".join(["[signing]", *lines, ""]))
    return path
