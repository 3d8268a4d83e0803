"""Asking an RFC 3161 timestamp authority."""

import secrets
import time
import weakref
from collections.abc import Sequence
from http import HTTPStatus

import httpx
from asn1crypto import tsp
from cryptography import x509

from outlade.errors import OutsideError, PassingError
from outlade.evidence.signed_data import MALFORMED, Unsound, reason_of
from outlade.evidence.timestamps import granted_token, read_token
from outlade.pades.slot import MAX_TOKEN_BYTES

_SECONDS = 15
# A batch asks thousands of times, and must outlast a dropped connection.
_PAUSES = (0.2, 1.0)


class Authority:
    """Safe to share between threads."""

    def __init__(self, url: str, roots: Sequence[x509.Certificate] = ()) -> None:
        self._url = url
        self._roots = roots
        # Only the host: the rest of the address may hold a password or an account's token.
        self._name = f"The timestamp authority at {httpx.URL(url).host}"
        self._client = httpx.Client(timeout=_SECONDS)
        weakref.finalize(self, self._client.close)

    def token(self, sha256: bytes) -> bytes:
        """A TimeStampToken, the form that a PDF holds."""
        return granted_token(self.response(sha256))

    def response(self, sha256: bytes) -> bytes:
        """A checked TimeStampResp, the form that `openssl ts` reads."""
        nonce = secrets.randbits(63)
        imprint = {"hash_algorithm": {"algorithm": "sha256"}, "hashed_message": sha256}
        fields = {"version": "v1", "message_imprint": imprint, "nonce": nonce, "cert_req": True}
        response = self._post_patiently(tsp.TimeStampReq(fields).dump())
        try:
            if len(response) > MAX_TOKEN_BYTES:
                raise Unsound(f"it is longer than {MAX_TOKEN_BYTES:,} bytes")
            stamp = read_token(granted_token(response), lambda _: sha256, self._roots, nonce=nonce)
            if self._roots and not stamp.trusted:
                raise Unsound("no certificate in timestamp_roots vouches for its signer")
        except MALFORMED as error:
            raise self._refused(f"gave no usable timestamp: {reason_of(error)}") from None
        return response

    def _post_patiently(self, request: bytes) -> bytes:
        for pause in _PAUSES:
            try:
                return self._post(request)
            except PassingError:
                time.sleep(pause)
        return self._post(request)

    def _post(self, request: bytes) -> bytes:
        headers = {"Content-Type": "application/timestamp-query"}
        try:
            with self._client.stream("POST", self._url, content=request, headers=headers) as answer:
                self._require_success(answer)
                body = b""
                for piece in answer.iter_bytes():
                    body += piece
                    if len(body) > MAX_TOKEN_BYTES:
                        break
                return body
        except httpx.HTTPError as error:
            raise self._unreachable(f"cannot be reached ({type(error).__name__})") from None

    def _require_success(self, answer: httpx.Response) -> None:
        problem = f"answered with status {answer.status_code}"
        if answer.is_server_error or answer.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            raise self._unreachable(problem)
        if not answer.is_success:
            raise self._refused(problem)

    def _unreachable(self, problem: str) -> PassingError:
        remedy = "Try again, or check timestamp_url in [signing]."
        return PassingError("timestamp_unavailable", f"{self._name} {problem}.", remedy)

    def _refused(self, problem: str) -> OutsideError:
        remedy = "Check timestamp_url and timestamp_roots in [signing]."
        return OutsideError("timestamp_refused", f"{self._name} {problem}.", remedy)
