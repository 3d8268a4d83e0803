"""`outlade.batch`: one snapshot, one template, a PDF for each row, on every core."""

import os
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import batched, islice
from pathlib import Path
from typing import Unpack

from outlade.errors import CheckError, InputError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Contents
from outlade.evidence.output import Output
from outlade.isolate.pool import Pool
from outlade.pipeline.batches.chunks import GROUP_ROWS, ChunkRecord, render_chunk, sign_chunk
from outlade.pipeline.batches.close import RECONCILIATION, Tally, close_batch
from outlade.pipeline.batches.plan import BatchOptions, Plan, Row, capture_plan
from outlade.pipeline.capture import Rows
from outlade.pipeline.choices import Names, names_in
from outlade.pipeline.rows import RowOptions, open_rows
from outlade.pipeline.signing import Signing, load_signing
from outlade.pipeline.stages import Result, make_package
from outlade.progress import Progress, no_progress
from outlade.templates.compiler import LIBRARIES
from outlade.templates.pinning import pin_template

# Each child holds about 100 MB.
_USUAL_MOST_WORKERS = 16


class IncompleteBatch(CheckError):
    """Some rows failed. The others are published, under a manifest that says so."""

    result: Result


@dataclass(frozen=True)
class BatchWork:
    rows: Rows
    template: Path
    options: BatchOptions
    signing: Signing
    pool: Pool

    def capture(self, scratch: Path, progress: Progress) -> _BatchRun:
        if self.signing.pdf:
            self.signing.pdf.require_valid()
        template = pin_template(self.template, scratch / "template")
        self.pool.warm(2)
        plan = capture_plan(self.rows, template, self.options, scratch, progress)
        return _BatchRun(plan, self.rows.request, self.signing, self.pool)


@dataclass(frozen=True)
class _BatchRun:
    """Unlike other captures it stays in this process, and hands its rows to children itself."""

    plan: Plan
    request: JsonObject
    signing: Signing
    pool: Pool

    @property
    def failures(self) -> tuple[str, ...]:
        return self.plan.capture_failures

    def render(self, output: Output, progress: Progress) -> Contents:
        tally = Tally(self.plan.rows)
        chunks = batched(self.plan.read(tally.left()), GROUP_ROWS)
        # Spare threads keep the children busy while files are written and timestamps fetched.
        at_once = 2 * self.pool.size
        # On an error or Ctrl-C the pool closes first, which frees the threads that wait on it.
        with ThreadPoolExecutor(at_once) as threads, self.pool:
            started = (threads.submit(self._make, output, rows) for rows in chunks)
            running = set(islice(started, at_once))
            while running:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for chunk in done:
                    tally.add(chunk.result())
                running.update(islice(started, len(done)))
                progress("render", len(tally.files), self.plan.rows)
        _refuse_if_all_failed(tally)
        return close_batch(self.plan, tally, output, self.request)

    def check(self, output: Output, contents: Contents, progress: Progress) -> Contents:
        """Each PDF was reopened in its child, and the close accounted for every row."""
        return contents

    def _make(self, output: Output, rows: Sequence[Row]) -> ChunkRecord:
        record = render_chunk(self.plan, rows, output, self.pool)
        signer = self.signing.pdf
        return sign_chunk(record, output, signer, self.pool) if signer else record


def batch(
    *datasets: str,
    out: str | Path,
    template: str | Path,
    key: str | None = None,
    nested: Names = (),
    accessible: bool = False,
    row_seconds: float | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
    **rows: Unpack[RowOptions],
) -> Result:
    """Write a PDF for each row into the new folder `out`, with a signed manifest.

    Rows are named as for `export`. `template` is a Typst file, or a name from [templates], which
    brings its dataset. Raises IncompleteBatch, after publishing the good rows, if some failed.
    """
    path, options = Path(template), BatchOptions()
    if not path.suffix and not path.is_file():
        path, options, dataset = _configured(str(template), rows.get("config"))
        datasets = datasets or (dataset,)
    options = replace(
        options,
        key=key or options.key,
        nested=tuple(names_in(nested)) or options.nested,
        accessible=accessible or options.accessible,
        row_seconds=options.row_seconds if row_seconds is None else row_seconds,
    )
    if workers is None:
        workers = min(os.process_cpu_count() or 1, _USUAL_MOST_WORKERS)
    if workers < 1 or not options.row_seconds > 0:
        raise InputError("bad_option", "Workers and seconds count from above 0.", "Give more.")
    with open_rows(datasets, **rows) as request, Pool(workers, preload=LIBRARIES) as pool:
        signing = load_signing(rows.get("config"))
        work = BatchWork(request, path, options, signing, pool)
        who = {"tenant": rows.get("tenant"), "actor": rows.get("actor")}
        result = make_package(work, out, signing, progress=progress, **who)
    if not result.complete:
        raise _incomplete(result)
    return result


def _configured(name: str, config: str | Path | None) -> tuple[Path, BatchOptions, str]:
    from outlade.config.file import load_config

    templates = load_config(config, needed=[f"templates.{name}"]).templates
    if not (settings := templates.get(name)):
        raise InputError(
            "unknown_template",
            f"There is no file {name!r}, and no [templates.{name}] in the settings.",
            "Give the path of a .typ file; `outlade batch --sample-template` prints one.",
        )
    return settings.path, BatchOptions.from_settings(settings), settings.dataset


def _refuse_if_all_failed(tally: Tally) -> None:
    if tally.failed and not tally.files:
        first = tally.failed[1]
        raise InputError(
            "template_failed",
            f"No row gave a PDF. Row 1 failed with {first.error_class}: {first.message}",
            "Correct the template or the rows. A text column that holds JSON needs --nested.",
        )


def _incomplete(result: Result) -> IncompleteBatch:
    counts = result.details["counts"]
    error = IncompleteBatch(
        "batch_incomplete",
        f"{counts['failed']:,} of {counts['accepted']:,} rows failed. {result.path} holds the"
        " others, under a manifest that says it is incomplete.",
        f"{RECONCILIATION}.csv names each failed row and its cause. Mend them and run it again.",
    )
    error.result = result
    return error
