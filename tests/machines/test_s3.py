"""What the store assumes of S3 and obstore, held against a real S3 server."""

import random
import uuid
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest

from outlade.config.service import S3Settings
from outlade.errors import InputError, OutsideError, PassingError
from outlade.service.callers import COMMAND_LINE
from outlade.service.erasure import erase_tenant
from outlade.service.startup import check_regions
from outlade.service.stores import open_store
from outlade.service.sweep import sweep
from tests.support.relay import Relay
from tests.support.service import Desk

VERSIONING = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"


@pytest.fixture
def settings(s3):
    return s3.settings()


@pytest.fixture
def relay(s3):
    sent = bytearray()
    with closing(Relay(urlsplit(s3.endpoint).port, sent.extend)) as made:
        made.sent, made.endpoint = sent, f"http://127.0.0.1:{made.port}"
        yield made


def store_with(settings, **s3):
    return open_store(settings["store"], S3Settings(**settings["s3"] | s3))


def folder_with(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def test_a_large_file_goes_up_in_parts_and_comes_down_in_chunks(settings, relay, tmp_path):
    data, store = (
        random.Random(1).randbytes(17 << 20),
        store_with(settings, endpoint=relay.endpoint),
    )
    store.put("t/a", folder_with(tmp_path, {"large": data}))
    assert relay.sent.count(b"partNumber=") == 3
    chunks = list(store.read("t/a/large", 0, len(data)))
    assert b"".join(chunks) == data
    assert max(map(len, chunks)) < 4 << 20


def test_listing_and_deleting_go_past_the_first_page(settings, s3, tmp_path):
    store, names = store_with(settings), [f"{number:04}" for number in range(1003)]
    store.put("t", folder_with(tmp_path, {f"{name}/file": b"x" for name in names}))
    assert sorted(store.prefixes("t")) == [f"t/{name}" for name in names]
    assert store.delete("t")
    assert s3.keys(settings["store"]) == []


def test_the_parts_of_a_killed_upload_are_swept_and_erased(clustered, s3):
    desk, address = Desk(clustered), clustered.service.settings.store

    def begin_upload():
        key = f"{address.removeprefix('s3://')}/{desk.caller.tenant.id}/job.1.result/large.csv"
        upload = s3.call("POST", f"{key}?uploads=").findtext("{*}UploadId")
        s3.call("PUT", f"{key}?partNumber=1&uploadId={upload}", "--data-binary", "rows")
        assert s3.open_uploads(address)

    begin_upload()
    assert sweep(desk.service)["orphans"] == 1
    assert s3.open_uploads(address) == []
    begin_upload()
    erase_tenant(desk.service, COMMAND_LINE, desk.tenant)
    assert s3.open_uploads(address) == []


def test_a_versioned_bucket_gets_no_start_no_result_and_no_receipt(clustered, s3):
    bucket = f"versioned-{uuid.uuid4().hex[:8]}"
    s3.call("PUT", bucket)
    clustered.configure(store=f"s3://{bucket}/exports")
    desk = Desk(clustered)
    check_regions(desk.service, ["default"])

    s3.call("PUT", f"{bucket}?versioning=", "--data-binary", VERSIONING)
    with pytest.raises(OutsideError, match="old versions"):
        check_regions(desk.service, ["default"])
    assert desk.attempt(desk.submit()).error.code == "store_versioned"
    with pytest.raises(OutsideError, match="old versions"):
        erase_tenant(desk.service, COMMAND_LINE, desk.tenant)


def test_every_write_names_the_kms_key(settings, relay, tmp_path):
    store = store_with(settings, endpoint=relay.endpoint, kms_key_id="alias/exports")
    for size in (10, 9 << 20):
        relay.sent.clear()
        with suppress(OutsideError):  # The test server has no KMS.
            store.put("t/a", folder_with(tmp_path, {"file": bytes(size)}))
        first_request = relay.sent.partition(b"\r\n\r\n")[0] + b"\r\n"
        assert b"x-amz-server-side-encryption: aws:kms\r\n" in first_request
        assert b"x-amz-server-side-encryption-aws-kms-key-id: alias/exports\r\n" in first_request


def test_wrong_keys_are_final_and_an_outage_may_pass(settings, relay):
    wrong = store_with(settings, secret_access_key="wrong")
    for action in (wrong.probe, lambda: wrong.delete("t"), lambda: list(wrong.read("t/a/b", 0, 1))):
        with pytest.raises(OutsideError, match="refused our keys"):
            action()
    store = store_with(settings, endpoint=relay.endpoint)
    with relay.cut():
        for action in (store.probe, lambda: store.delete("t")):
            with pytest.raises(PassingError):
                action()
    store.probe()


def test_a_variable_cannot_send_a_store_to_another_endpoint(settings, relay, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", relay.endpoint)
    with pytest.raises(InputError, match="AWS_ENDPOINT_URL_S3"):
        store_with(settings)


def test_a_process_with_another_store_is_refused_until_it_is_adopted(clustered, settings):
    clustered.key()
    clustered.configure(store=settings["store"])
    with pytest.raises(InputError, match="regions adopt default"):
        clustered.key()
    clustered.run("regions", "adopt", "default")
    assert clustered.key()
