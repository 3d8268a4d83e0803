"""VERIFY.txt: how a stranger checks a package, and the signer's public key."""

import re

from outlade.errors import InputError
from outlade.evidence.keys import PublicKey

_PEM = re.compile(rb"^-----BEGIN PUBLIC KEY-----.*?-----END PUBLIC KEY-----", re.S | re.M)

_TEXT = r"""How to check this package
=========================

manifest.json lists each file with its SHA-256, and says what it was made from.
manifest.dsse.json holds the signature over that list. No check needs a network.

The signer's key has this fingerprint:

    {fingerprint}

Anyone can make a key and sign with it. Get the fingerprint from the sender by
another route (their website, a contract, a call).

Set FINGERPRINT to it. Then, in this folder, either run

    outlade verify . --fingerprint "$FINGERPRINT"

or check it without Outlade, with openssl, jq and sha256sum:

    ( set -e; t=$(mktemp -d); trap 'rm -r "$t"' EXIT
      sed -n '/^-----BEGIN/,/^-----END/p' VERIFY.txt > "$t/key.pem"
      openssl pkey -pubin -in "$t/key.pem" -outform DER -out "$t/key.der"
      echo "$FINGERPRINT  $t/key.der" | sha256sum -c --strict
      jq -r '.signatures[0].sig' manifest.dsse.json | openssl base64 -d -A > "$t/sig"
      printf 'DSSEv1 28 application/vnd.in-toto+json %d ' $(wc -c < manifest.json) > "$t/signed"
      cat manifest.json >> "$t/signed"
      openssl dgst -sha256 -verify "$t/key.pem" -signature "$t/sig" "$t/signed"
      jq -r '.subject[] | .digest.sha256 + "  " + .name' manifest.json | sha256sum -c --strict
      jq -e '.predicate.complete' manifest.json
      echo "Verified. Any file that is not named above is not signed." )

{pem}"""


def write_instructions(key: PublicKey) -> bytes:
    return _TEXT.format(fingerprint=key.fingerprint, pem=key.pem).encode()


def enclosed_key(instructions: bytes) -> PublicKey | None:
    """The key that a package claims as its signer. It proves nothing about who that is."""
    match = _PEM.search(instructions)
    try:
        return PublicKey.from_pem(match[0]) if match else None
    except InputError:
        return None
