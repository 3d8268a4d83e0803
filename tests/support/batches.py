"""Templates for the service's tests, and a batch's chunks run by hand."""

import io
import zipfile

import pypdf

from outlade.service.batches.runner import run_chunk
from outlade.service.downloads import open_package
from outlade.service.kinds import batch
from tests.support.service import Desk

NOTE = """#let r = json(bytes(sys.inputs.record))
#if r.n in ({refused}) {{ panic("no address for " + str(r.n)) }}
{word} #r.n"""


def write_note(installation, word="Note", refused=()):
    text = NOTE.format(word=word, refused="".join(f"{n}," for n in refused))
    (installation.folder / "note.typ").write_text(text)


def configure(installation, tables=None, **service):
    """With the template `note` over the dataset `series`, in chunks of 4 rows."""
    write_note(installation)
    note = {"dataset": "series", "path": "note.typ", "key": "n", "row_seconds": 600}
    tables = {"templates": {"note": note}, **(tables or {})}
    installation.configure(tables, **{"chunk_rows": 4, **service})


def notes(rows):
    return {"template": "note", "params": {"rows": rows}}


def texts(package):
    """The text of each PDF in a ZIP, by its name."""
    with zipfile.ZipFile(io.BytesIO(package)) as archive:
        return {
            name: pypdf.PdfReader(io.BytesIO(archive.read(name))).pages[0].extract_text().strip()
            for name in archive.namelist()
            if name.endswith(".pdf")
        }


def expected_texts(numbers, word="Note"):
    return {f"{n}.pdf": f"{word} {n}" for n in numbers}


class BatchDesk(Desk):
    def __init__(self, installation):
        super().__init__(installation)
        self._installation = installation

    def start(self, rows=None, **request):
        """Submit a batch and run its attempt, which hands out the chunks."""
        asked = batch.BatchRequest(**(request or notes(rows)))
        return self.attempt(batch.submit(self.service, self.caller, asked)).id

    def queued(self, job_id):
        return self._installation.sql(
            "select job_id, c.attempt, chunk, c.turn from chunks c join jobs j on j.id = job_id"
            " and j.attempt = c.attempt and j.state = 'running'"
            " where job_id = :job and c.state = 'queued' order by chunk",
            job=job_id,
        )

    def run_chunks(self, job_id, most=1000):
        for _ in range(most):
            if not (queued := self.queued(job_id)):
                break
            run_chunk(self.worker, *queued[0])
        return self.job(job_id)

    def package(self, job_id):
        download = open_package(self.service, self.caller, job_id)
        return b"".join(download.begin(0, download.size))

    def stored(self, kind=""):
        own = (key for key in self._installation.stored() if key.startswith(self.caller.tenant.id))
        return [key for key in own if key.split("/")[1].endswith(kind)]
