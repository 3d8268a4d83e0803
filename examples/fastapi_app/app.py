"""An application with an Export button, a progress bar and a webhook receiver.

Run it as docs/client.md says. `signed_in` stands for the application's own log-in.
"""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

from outlade import OutladeError
from outlade.client import Client, Job, ServiceError, read_event

outlade = Client(os.environ["OUTLADE_URL"], os.environ["OUTLADE_KEY"])
# By event id, because an event can arrive twice. A real application would use its database.
inbox: dict[str, dict[str, str]] = {}


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    with outlade:
        yield


app = FastAPI(lifespan=lifespan)


class User(BaseModel):
    tenant: str
    id: str


class Choice(BaseModel):
    state: str | None = None
    formats: list[str]


def signed_in() -> User:
    return User(tenant="acme", id="user-1")


def exports_of(user: Annotated[User, Depends(signed_in)]) -> Client:
    """Reaches this user's jobs and nobody else's, whatever id the browser sends."""
    return outlade.acting_for(user.tenant, user.id)


Exports = Annotated[Client, Depends(exports_of)]


@app.get("/")
def page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("page.html"))


@app.post("/exports")
def start(choice: Choice, exports: Exports) -> Response:
    result = exports.export(["contracts"], choice.formats, params={"state": choice.state})
    if isinstance(result, Job):
        return JSONResponse({"id": result.id}, 202)
    disposition = f"attachment; filename*=UTF-8''{quote(result.name)}"
    return Response(result.data, headers={"Content-Disposition": disposition})


@app.get("/exports/{job_id}")
def progress(job_id: str, exports: Exports) -> dict[str, object]:
    job = exports.job(job_id)
    shown = ("state", "stage", "done", "total", "finished")
    return {name: getattr(job, name) for name in shown} | {"error": job.fields["error"]}


@app.get("/exports/{job_id}/package")
def package(job_id: str, exports: Exports) -> FileResponse:
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name) / "contracts.zip"
    exports.download(job_id, path)
    return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))


@app.post("/hooks/outlade", status_code=204)
async def receive(request: Request) -> None:
    event = read_event(await request.body(), request.headers, os.environ["OUTLADE_WEBHOOK_SECRET"])
    if event.type.startswith("job."):
        inbox[event.id] = event.data


@app.get("/notifications")
def notifications(user: Annotated[User, Depends(signed_in)]) -> list[str]:
    own = [job for job in inbox.values() if (job["tenant"], job["actor"]) == (user.tenant, user.id)]
    return [f"Your {job['kind']} {job['state']}." for job in own]


@app.exception_handler(OutladeError)
def explain(request: Request, error: OutladeError) -> JSONResponse:
    status = error.status if isinstance(error, ServiceError) else 503 if error.retryable else 400
    return JSONResponse({"message": str(error)}, status)
