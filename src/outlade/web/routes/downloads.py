"""A job's files and its package, for a key or a link."""

from fastapi import APIRouter, Response

from outlade.service.downloads import open_file, open_package
from outlade.web.answers import A_DOWNLOAD, send_download
from outlade.web.calls import CurrentCall, LinkRoute

router = APIRouter(prefix="/v1/jobs/{job_id}", route_class=LinkRoute, tags=["Downloads"])


@router.head("/files/{name:path}", include_in_schema=False)
@router.get("/files/{name:path}", response_class=Response, responses=A_DOWNLOAD)
def get_file(call: CurrentCall, job_id: str, name: str) -> Response:
    """One file that the manifest lists."""
    return send_download(call, open_file(call.service, call.caller, job_id, name))


@router.head("/package", include_in_schema=False)
@router.get("/package", response_class=Response, responses=A_DOWNLOAD)
def get_package(call: CurrentCall, job_id: str) -> Response:
    """The whole package as a ZIP, which `outlade verify` reads."""
    return send_download(call, open_package(call.service, call.caller, job_id))
