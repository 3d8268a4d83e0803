"""One try at a job, on one worker. All that it changes is fenced by its number."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from outlade.errors import OutladeError
from outlade.evidence.manifest import Contents, Provenance
from outlade.evidence.output import FolderOutput
from outlade.isolate.pool import Cancelled, Pool
from outlade.pipeline.seal import Sealed, awaits_signature, seal
from outlade.pipeline.stages import Capture, render_checked
from outlade.service import artifacts, children, downloads, publishing
from outlade.service.identifiers import time_text
from outlade.service.ledger import Change, changing
from outlade.service.runtime import Service
from outlade.service.schema import Row, attempts
from outlade.service.timings import STAGES, Stopwatch, record_timings
from outlade.service.transitions import (
    close_attempt,
    end_job,
    fail_attempt,
    owns,
    read_job,
    update_job,
)


class Attempt:
    scratch: Path
    """An empty folder, removed when the attempt ends."""

    def __init__(
        self,
        service: Service,
        job: Row,
        tenant: str,
        number: int,
        pool: Pool,
        stage: str = "capture",
    ) -> None:
        self.service = service
        self.job = job
        """Its row as the attempt began."""
        self.tenant = tenant
        self.number = number
        self.region = service.region(job.region)
        self.stopwatch = Stopwatch(service.clock, stage)
        self.counts: tuple[int, int | None] = (0, None)
        self.stop = threading.Event()
        self.prefixes: list[str] = []
        self._pool = pool

    def progress(self, stage: str, done: int, total: int | None) -> None:
        """The worker writes this to the job's row a few times a second."""
        if self.stop.is_set():
            raise Cancelled
        if stage in STAGES:
            self.stopwatch.enter(stage)
        self.counts = (done, total)

    @contextmanager
    def fenced(self, *, durable: bool = True) -> Iterator[Change]:
        """A change that happens only if the job is still this attempt's, and its tenant live."""
        with changing(self.service, self.job.tenant_id, live=False, durable=durable) as change:
            if change.tenant.state != "live" or not owns(
                read_job(change, self.job.id), self.number
            ):
                raise Cancelled
            yield change

    def audit(self, change: Change, event_type: str, **details: object) -> None:
        change.audit(event_type, self.job.id, None, self.job.actor, attempt=self.number, **details)

    def in_child[T](
        self,
        function: Callable[..., T],
        *arguments: object,
        callbacks: Mapping[str, Callable[..., object]] | None = None,
    ) -> T:
        """The function gets `progress` as a keyword argument, or else the given callbacks."""
        result: T = self._pool.run(
            children.in_background,
            function,
            *arguments,
            seconds=self.service.settings.render_seconds,
            progress=None if callbacks else self.progress,
            cancelled=self.stop.is_set,
            callbacks=callbacks,
        )
        return result

    def put(self, artifact_id: str, kind: artifacts.Kind, folder: Path) -> artifacts.Place:
        """Make files durable under this attempt's own prefix. They are orphans until recorded."""
        prefix = artifacts.attempt_prefix(self.job.tenant_id, self.job.id, self.number, kind)
        self.prefixes.append(prefix)
        self.region.store.put(prefix, folder)
        return artifacts.Place(artifact_id, kind, self.job.region, prefix)

    def render(self, capture: Capture) -> tuple[FolderOutput, Contents]:
        self.progress("render", 0, None)
        with self.fenced() as change:
            self._show_stage(change, "running")
            self.audit(change, "rendering")
        output = FolderOutput(self.scratch / "package")
        output.folder.mkdir()
        return output, self.in_child(render_checked, capture, output)

    def publish(
        self,
        output: FolderOutput,
        contents: Contents,
        also: Callable[[Change], None] | None = None,
        *,
        packed: Mapping[str, publishing.Packed] = publishing.NONE_PACKED,
        failure: OutladeError | None = None,
    ) -> None:
        """Seal the files, make them durable, and only then let the manifest be seen.

        `also` runs in the transaction that publishes. With a `failure` the job fails, though it
        has this result.
        """
        sealed = self._seal(output, contents)
        self.progress("store", 0, None)
        with self.fenced(durable=False) as change:
            self._show_stage(change, "publishing")
        crc32 = publishing.checksums(output, sealed, packed)
        details = downloads.measure_package(
            self.service, self.job, output, sealed, crc32, packed, self.progress
        )
        place = self.put(self.job.id, "result", output.folder)
        columns = publishing.result_columns(sealed)
        with self.fenced() as change:
            if self.job.manifest_sha256:
                publishing.supersede(change, self.job)
            expires_at = artifacts.record(change, place, self.job.actor, columns["bytes"], details)
            artifacts.pin(change, self.job.id, [place.id])
            publishing.record_manifest(change, self.job.id, sealed, crc32, packed)
            record_timings(change.connection, self.job.id, self.number, self.stopwatch.read())
            update_job(change, self.job.id, expires_at=expires_at, **columns)
            if also:
                also(change)
            signer = self.service.signing.key.public.fingerprint
            self.audit(change, "signature_verified", manifest=sealed.sha256, signer=signer)
            sizes = {name: columns[name] for name in ("rows", "pages", "bytes", "file_count")}
            self.audit(change, "stored", **sizes, expires_at=time_text(expires_at))
            if failure:
                fail_attempt(change, self.job, failure, "render", final=True)
            else:
                close_attempt(change, self.job.id, self.number)
                end_job(change, self.job.id, "succeeded")
        self.prefixes.clear()

    def _seal(self, output: FolderOutput, contents: Contents) -> Sealed:
        self.progress("sign", 0, None)
        signing, job = self.service.signing, self.job
        if signing.pdf and any(map(awaits_signature, contents.files)):
            slot, callbacks = signing.pdf.slot, {"sign": signing.pdf.sign}
            contents = self.in_child(
                children.sign_pdfs, output, contents, slot, callbacks=callbacks
            )
        history = sa.select(attempts.c.number, attempts.c.error_class).where(
            attempts.c.job_id == job.id, attempts.c.number <= self.number
        )
        with self.service.database.read() as connection:
            tries = tuple(row._asdict() for row in connection.execute(history.order_by("number")))
        provenance = Provenance(
            id=job.id, tenant=self.tenant, actor=job.actor, region=job.region, attempts=tries
        )
        sealed = seal(output, contents, provenance, signing)
        publishing.verify_signature(sealed, signing.key.public)
        return sealed

    def _show_stage(self, change: Change, state: str) -> None:
        stage = {"stage": self.stopwatch.stage, "stage_since": self.stopwatch.since}
        update_job(change, self.job.id, state=state, **stage)
