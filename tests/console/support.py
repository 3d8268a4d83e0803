"""A browser tab that notices faults, and a visitor who speaks plain HTTP."""

import io
import os
import re
import zipfile
from pathlib import Path

import httpx
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.waiting import PATIENCE_SECONDS

MARKUP = '<img src=x onerror="document.title=1">'
"""Text that does harm if a page takes it for HTML."""
DESKTOP, PHONE = {"width": 1280, "height": 860}, {"width": 390, "height": 844}
# axe's whole result lists every rule that passed, and is slow to hand over.
_VIOLATIONS = "axe.run({resultTypes: ['violations']}).then(result => result.violations)"

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


class Tab:
    def __init__(self, context, url):
        self.page, self.url = context.new_page(), url
        self.page.set_default_timeout(PATIENCE_SECONDS * 1000)
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", lambda m: m.type == "error" and self.faults.append(m.text))
        self.page.on("request", self._note_other_host)

    def _note_other_host(self, request):
        if not request.url.removeprefix("blob:").startswith((self.url, "data:")):
            self.faults.append(f"loaded {request.url}")

    def open(self, path):
        self.page.goto(f"{self.url}/console{path}")

    def follow(self, link):
        self.page.goto(link)
        self._expect_signed_in()

    def sign_in(self, key):
        self.page.goto(self.url)
        self.field("API key").fill(key)
        self.page.keyboard.press("Enter")
        self._expect_signed_in()

    def _expect_signed_in(self):
        expect(self._ready(self.page.get_by_role("navigation", name="Console"))).to_be_visible()

    def _ready(self, element):
        """An element is there before its page's scripts have run, and they would miss its event."""
        element.first.wait_for(state="attached")
        self.page.wait_for_load_state("domcontentloaded")
        return element

    def field(self, label):
        return self._ready(self.page.get_by_label(re.compile(rf"^\s*{re.escape(label)}(?![a-z])")))

    def press(self, name):
        self.control(name).click()

    def control(self, name):
        main = self.page.get_by_role("main")
        button = main.get_by_role("button", name=name, exact=True)
        summary = main.locator("summary").and_(main.get_by_text(name, exact=True))
        link = main.get_by_role("link", name=name, exact=True)
        return self._ready(button.or_(link).or_(summary))

    def sees(self, text, within="main"):
        expect(self.page.locator(within)).to_contain_text(text)

    def is_refused(self, status, text):
        """Chromium logs each answer with an error status, so an expected one is taken off."""
        self.sees(text)
        (logged,) = [fault for fault in self.faults if f"status of {status}" in fault]
        self.faults.remove(logged)

    def download(self, name):
        """The file name and the bytes that a button or link gives."""
        with self.page.expect_download() as waiting:
            self.press(name)
        return waiting.value.suggested_filename, Path(waiting.value.path()).read_bytes()

    def choose(self, files):
        given = [{"name": n, "mimeType": "x/y", "buffer": data} for n, data in files.items()]
        self._ready(self.page.locator("[data-drop] input")).set_input_files(given)

    def drop(self, name, data):
        script = """([name, bytes]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        }"""
        self.page.evaluate(script, [name, list(data)])

    def drop_folder(self, path):
        """Only the browser itself can make the event of a real folder."""
        devtools = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            devtools.send(
                "Input.dispatchDragEvent", {"type": step, "x": 500, "y": 200, "data": data}
            )

    @property
    def job_id(self):
        self.page.wait_for_url(re.compile(r"/jobs/[0-9a-f-]{36}$"))
        return self.page.url.rpartition("/")[2]

    def review(self, name):
        """Dark on a phone and light on a desktop: nothing overflows, and axe finds nothing grave.

        With OUTLADE_SCREENSHOTS set to a folder, it keeps a picture of each.
        """
        page = self.page
        page.evaluate(Axe().axe_script)
        for size, scheme in ((PHONE, "dark"), (DESKTOP, "light")):
            page.set_viewport_size(size)
            page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("OUTLADE_SCREENSHOTS"):
                page.screenshot(path=Path(folder) / f"{name}-{scheme}.png", full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name
            grave = [
                (found["id"], [node["html"][:200] for node in found["nodes"]])
                for found in page.evaluate(_VIOLATIONS)
                if found["impact"] in ("serious", "critical")
            ]
            assert not grave, (name, scheme)
        assert not page.locator("img[src=x]").count()


class Visitor(httpx.Client):
    def __init__(self, url):
        options = {"timeout": PATIENCE_SECONDS, "verify": False, "trust_env": False}
        super().__init__(base_url=url, **options)

    def sign_in(self, key):
        assert self.post("/console/sign-in", data={"key": key}).status_code == 303
        return self

    def follow(self, link):
        return self.post("/console/enter", data={"token": link.partition("#")[2]})

    @property
    def csrf(self):
        return re.search(r'data-csrf="(\w+)"', self.get("/console/verify").text)[1]

    @property
    def is_signed_in(self):
        return {200: True, 401: False}[self.get("/console/verify").status_code]

    def submit(self, path, **fields):
        return self.post(f"/console{path}", data={"csrf": self.csrf, **fields})
