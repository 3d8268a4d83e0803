"""The calls that need no key: probes, and the public keys."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from outlade.evidence.statement import describe_signer
from outlade.service.paging import Page
from outlade.service.startup import check_ready
from outlade.web.description import OPEN

router = APIRouter(tags=[OPEN])


class Health(BaseModel):
    status: str = "ok"


class SigningKey(BaseModel):
    fingerprint: str
    public_key: str
    current: bool


@router.get("/healthz")
async def get_health() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
def get_readiness(request: Request) -> Health:
    """The job database and the store answer too."""
    check_ready(request.app.state.service)
    return Health()


@router.get("/v1/keys")
async def list_signing_keys(request: Request) -> Page[SigningKey]:
    """The keys with which this installation signs, and has signed."""
    service = request.app.state.service
    own = service.signing.key.public.fingerprint
    keys = service.public_keys
    return Page(
        items=[SigningKey(**describe_signer(k), current=k.fingerprint == own) for k in keys]
    )
