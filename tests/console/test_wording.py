"""What a page says of figures that a running job would only show by chance."""

from types import SimpleNamespace

import pytest
from starlette.requests import Request

from outlade.errors import InputError
from outlade.web.console import wording
from outlade.web.console.visits import Visit


def test_progress_shows_the_count_and_the_time_left():
    settings = SimpleNamespace(public_url=None)
    service = SimpleNamespace(settings=settings, clock=lambda: wording.epoch("2027-01-02T10:00Z"))
    visit = Visit(Request({"type": "http", "headers": [], "path": "/"}), service)
    progress = {"done": 4560, "total": 18_240}
    job = {"stage": "render", "progress": progress, "eta": "2027-01-02T10:02:30Z"}
    page = visit.render("parts/job_progress.html", job=job).body.decode()
    for text in ("Writing the files", "About 2.5 min left", "4,560 of 18,240", 'value="4560"'):
        assert text in page


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.0004, "<1 ms"), (0.9996, "1 s"), (89.6, "90 s"), (5399, "90 min"), (604_800, "7 days")],
)
def test_durations_round_without_losing_their_unit(seconds, text):
    assert wording.duration(seconds) == text


def test_a_remedy_shows_its_command_as_code_and_all_else_as_text():
    error = InputError("bad_option", "", "Not <b>: give --sheet, or run `outlade <x>`.")
    shown = "Not &lt;b&gt;: give “Sheet”, or run <code>outlade &lt;x&gt;</code>."
    assert wording.remedy(error) == shown
