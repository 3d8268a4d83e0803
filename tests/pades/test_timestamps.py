import hashlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlade.errors import CheckError, InputError, OutsideError
from outlade.evidence.signed_data import read_signed_data
from outlade.evidence.timestamps import check_timestamp, granted_token, load_roots
from outlade.pades.authority import Authority
from tests.support.authority import issue, timestamp_server
from tests.support.tools import free_port

DATA = b"the manifest"
DIGEST = hashlib.sha256(DATA).digest()


@pytest.fixture(scope="module")
def response(running_server):
    return Authority(running_server.url).response(DIGEST)


@pytest.fixture(autouse=True, scope="module")
def no_pauses():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("outlade.pades.authority._PAUSES", (0, 0))
        yield


def test_a_timestamp_is_trusted_only_under_its_own_root(authority, response):
    stamp = check_timestamp(response, DATA, load_roots([authority.root]))
    assert (stamp.authority, stamp.trusted) == ("CN=Test time", True)
    assert abs(datetime.now(UTC) - datetime.fromisoformat(stamp.time)) < timedelta(minutes=5)
    assert not check_timestamp(response, DATA).trusted
    namesake = issue("Test root", usage="key_cert_sign").certificate
    assert not check_timestamp(response, DATA, [namesake]).trusted


def test_the_authoritys_own_certificate_serves_as_a_root(response):
    own = read_signed_data(granted_token(response)).signer
    assert check_timestamp(response, DATA, [own]).trusted


def test_only_a_certificate_authority_can_vouch(authority, response):
    signed, roots = read_signed_data(granted_token(response)), load_roots([authority.root])
    for usage, trusted in (("key_cert_sign", True), ("digital_signature", False)):
        stamper = issue("Stamper", authority.issue("Issuer", usage=usage), stamps=True)
        chain = replace(signed, signer=stamper.certificate, certificates=stamper.issuers)
        assert chain.chains_to(roots, datetime.now(UTC)) is trusted


def test_other_bytes_or_an_edited_time_fail(response):
    with pytest.raises(CheckError, match="other bytes"):
        check_timestamp(response, DATA + b" ")
    when = datetime.fromisoformat(check_timestamp(response, DATA).time)
    stamped = f"{when:%Y%m%d%H%M%S}Z".encode()
    earlier = f"{when - timedelta(hours=1):%Y%m%d%H%M%S}Z".encode()
    with pytest.raises(CheckError, match="not what was signed"):
        check_timestamp(response.replace(stamped, earlier), DATA)
    with pytest.raises(CheckError, match="does not hold"):
        check_timestamp(response[:-1] + bytes([response[-1] ^ 1]), DATA)


@given(st.lists(st.tuples(st.floats(0, 0.9999), st.integers(1, 255)), min_size=1, max_size=3))
def test_damage_never_gives_another_time_or_a_crash(response, changes):
    damaged = bytearray(response)
    for place, bits in changes:
        damaged[int(place * len(damaged))] ^= bits
    try:
        stamp = check_timestamp(bytes(damaged), DATA)
    except CheckError:
        return
    assert stamp == check_timestamp(response, DATA)


def test_a_passing_fault_is_retried_a_bounded_number_of_times(server):
    server.scripted += [503, 429]
    assert check_timestamp(Authority(server.url).response(DIGEST), DATA)
    server.scripted += [500] * 4
    with pytest.raises(OutsideError) as caught:
        Authority(server.url).response(DIGEST)
    assert (caught.value.code, caught.value.retryable) == ("timestamp_unavailable", True)
    assert server.requests == 6


def test_no_server_and_no_password_in_the_message():
    with pytest.raises(OutsideError, match="cannot be reached") as caught:
        Authority(f"http://user:s3cret@127.0.0.1:{free_port()}/t0ken").response(DIGEST)
    assert "s3cret" not in str(caught.value)
    assert "t0ken" not in str(caught.value)


def test_a_wrong_answer_is_refused_and_not_retried(server, response):
    answers = {401: "401", 302: "302", b"<html>": "cannot be read", response: "another request"}
    for answer, cause in {**answers, bytes(50_000): "longer than"}.items():
        server.scripted.append(answer)
        with pytest.raises(OutsideError, match=cause) as caught:
            Authority(server.url).response(DIGEST)
        assert (caught.value.code, caught.value.retryable) == ("timestamp_refused", False)
    with pytest.raises(OutsideError, match="timestamp_roots vouches"):
        Authority(server.url, [issue("Other", usage="key_cert_sign").certificate]).response(DIGEST)


def test_a_refusal_names_the_authoritys_reason(authority):
    with (
        timestamp_server(authority, digests="sha512") as server,
        pytest.raises(OutsideError, match="bad_alg"),
    ):
        Authority(server.url).response(DIGEST)


def test_a_file_without_certificates_is_no_root(tmp_path):
    (tmp_path / "root.pem").write_text("hello")
    with pytest.raises(InputError, match="holds no certificate"):
        load_roots([tmp_path / "root.pem"])
