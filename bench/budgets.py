"""python -m bench.budgets: exits 1 if a workload bucket is over its p99 budget.

It sends work of each kind, format and size through a real service, one request at a time, and
leaves the verdict to `outlade status --check`.
"""

import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from outlade.templates import SAMPLE_TEMPLATE
from tests.support.postgres import running_postgres
from tests.support.service import Installation, Source, blank_pdf
from tests.support.tools import OUTLADE

ROW_FORMATS = ("csv", "xlsx", "parquet", "jsonl")
INLINE_REQUESTS = 100
JOBS_BY_ROWS = {300: 5, 18_240: 3, 120_000: 1}
# Far tighter than the defaults, which have to allow for a queue.
BUDGETS = {"admission_budget_seconds": 1, "inline_budget_seconds": 0.25}
OBJECTIVES = {"small_objective_seconds": 15, "large_objective_seconds": 30}


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="outlade-budgets-") as folder, running_postgres() as db:
        source = Source(db.create_database())
        with closing(Installation(Path(folder), source)) as site:
            query = "select * from contracts where tenant = :tenant order by id"
            template = {"dataset": "contracts", "path": str(SAMPLE_TEMPLATE), "key": "reference"}
            datasets = {"contracts": {"source": "app", "query": query}}
            tables = {"datasets": datasets, "templates": {"summary": template}, "alerts": BUDGETS}
            site.configure(tables, **OBJECTIVES)
            _send_work(site, source)
            command = [OUTLADE, "status", "--check", "--config", str(site.config)]
            return subprocess.run(command, env=site.env).returncode


def _send_work(site: Installation, source: Source) -> None:
    server = site.serve(workers=1)
    by_rows = {rows: site.api(server, source.add_tenant(rows)) for rows in JOBS_BY_ROWS}
    small = by_rows[min(by_rows)]
    for format in (*ROW_FORMATS, "pdf"):
        request = {"datasets": ["contracts"], "formats": [format]}
        for rows, count in JOBS_BY_ROWS.items():
            for _ in range(count):
                by_rows[rows].run(request)
        for _ in range(INLINE_REQUESTS if format in ROW_FORMATS else 0):
            small.post("/v1/exports", json=request).raise_for_status()
    small.run({"template": "summary"}, "/v1/batches")
    for pages in (5, 500):
        upload = small.post("/v1/documents", content=blank_pdf([200] * pages)).raise_for_status()
        documents = [{"id": upload.json()["id"]}] * 3
        bundle = small.run({"documents": documents, "bates": "A"}, "/v1/merges")
        small.run({"manifest": bundle["manifest_sha256"], "by_document": True}, "/v1/splits")
    sheet = "id,name\n" + "".join(f"{n},name {n}\n" for n in range(50_000))
    headers = {"Prefer": "respond-async"}
    accepted = small.post("/v1/imports?name=rows.csv", content=sheet, headers=headers)
    small.finished(accepted.raise_for_status().json()["id"])


if __name__ == "__main__":
    sys.exit(main())
