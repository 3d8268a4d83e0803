"""The shipped statement as HTML, printed by one warm Chromium page.

python batch_chromium.py DATABASE COUNT OUT writes the PDFs, and the seconds that they took once
the browser was warm to OUT/seconds.
"""

import json
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from jinja2 import Template
from playwright.sync_api import sync_playwright

WARM_UP = 3
PAGE = Template(
    """
<section><h1>Contract statement</h1><p class=muted>As recorded on 1 January 2027 at 09:30 UTC
<p class=muted style="margin-top:14mm">Prepared for<br><b class=name>{{ signer }}</b>
<div class=card><div>Contract value<br><b class=big>{{ money(amount) }} {{ currency }}</b></div>
<div style="text-align:right">Status<br><span class=big>{{ state }}</span></div></div>
<h2>Particulars</h2><table><tr><td>Reference<td>{{ reference }}<tr><td>Counterparty<td>{{ signer }}
<tr><td>Account<td>{{ tenant }}<tr><td>Signed on<td>{{ signed_at or "Not signed" }}</table>
<p>The next page lists what the value is made of. The last one says where these figures come from,
and how to check that this file is the one that was issued.</section>
<section><h2>Line items</h2><table class=items>
<thead><tr><th>Description<th>Quantity<th>Unit price<th>Amount<tbody>
{% for item in items %}<tr><td>{{ item.description }}<td>{{ item.quantity }}
<td>{{ money(item.unit_price) }}<td>{{ money(item.total) }}{% endfor %}
<tr><td colspan=3><b>Total of the items</b><td><b>{{ money(amount) }}</b></table></section>
<section><h2>Where these figures come from</h2>
<p>This statement describes contract {{ reference }} as the database held it at one instant. It is
a rendition of that record and not the signed contract, which governs if the two differ.
<table><tr><td>Dataset<td>statements<tr><td>Row<td>{{ id }}
<tr><td>Snapshot<td>00000000-0000-4000-8000-000000000001
<tr><td>Snapshot digest<td>{{ "0123456789abcdef" * 2 }}<br>{{ "0123456789abcdef" * 2 }}</table>
<h2>How to check this file</h2><ol><li>Ask the sender for the manifest of this batch,
manifest.dsse.json.<li>Get their public key by another route, such as their website.
<li>Run <b>outlade verify</b> with this file, the manifest and the key. It needs no network.</ol>
<p>The check shows that no byte has changed since the file was issued, and whose key vouches for
it. It does not show that the record itself was right.</section>
""",
    autoescape=True,
)
# Page numbers from CSS margin boxes, which cost less than Chromium's footer templates.
STYLE = """<!doctype html><html lang=en><style>
@page { size: A4; margin: 24mm 22mm 26mm;
  @bottom-left { content: "Contract statement"; font: 8pt sans-serif }
  @bottom-right { content: "Page " counter(page) " of " counter(pages); font: 8pt sans-serif } }
body { font: 10pt/1.45 sans-serif; color: #1b2430; margin: 0 }
section + section { break-before: page } h1, h2 { color: #1f4e79 } .muted { color: #56616f }
.name { font-size: 16pt } .big { font-size: 20pt }
.card { display: flex; justify-content: space-between; background: #eef3f8; padding: 16pt }
table { width: 100%; border-collapse: collapse } th { background: #eef3f8; text-align: left }
td, th { padding: 4pt 6pt; border-bottom: .5pt solid #c9d2dc } .items td + td { text-align: right }
</style><body>"""


def body_of(row):
    items = json.loads(row["items"], parse_float=Decimal)
    for item in items:
        item["total"] = item["quantity"] * Decimal(item["unit_price"])
    return PAGE.render({**row, "items": items}, money=lambda value: f"{Decimal(value):,.2f}")


def main(database, count, out):
    with closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        rows = connection.execute("select * from statements limit ?", [count + WARM_UP]).fetchall()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell"),
            args=["--disable-background-networking", "--disable-gpu"],
        )
        page = browser.new_page()
        page.set_content(STYLE)
        for number, row in enumerate(rows):
            if number == WARM_UP:
                start = time.perf_counter()
            # Swapping the body keeps styles and fonts loaded, unlike a new page for each row.
            page.evaluate("html => { document.body.innerHTML = html }", body_of(row))
            page.pdf(
                path=out / f"{row['id']}.pdf", prefer_css_page_size=True, print_background=True
            )
        (out / "seconds").write_text(str(time.perf_counter() - start))
        browser.close()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
