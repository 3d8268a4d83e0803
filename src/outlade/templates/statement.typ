// A contract statement. Each row needs reference, signer, state, amount and signed_at, and may
// have tenant, currency and items: a list of description, quantity and unit_price.

#let record = json(bytes(sys.inputs.record))
#let batch = json(bytes(sys.inputs.batch))

#let ink = rgb("1b2430")
#let accent = rgb("1f4e79")
#let muted = rgb("56616f")
#let tint = rgb("eef3f8")
#let rule = 0.5pt + rgb("c9d2dc")

// Amounts arrive as strings and are added as decimals, so no digit is ever rounded away.
#let exact(value) = decimal(str(value))
#let money(value) = {
  let (whole, ..rest) = str(calc.abs(value)).split(".")
  let fraction = rest.at(0, default: "").trim("0", at: end)
  let groups = whole.rev().clusters().chunks(3).map(array.join).join(",").rev()
  (if value < 0 { "−" }) + groups + "." + fraction + "0" * calc.max(0, 2 - fraction.len())
}

// Typst breaks no word, so one of more than `room` letters gets places to break. Chinese, Thai
// and the like have their own. A function's result is cached, so the pattern is built only once.
#let long-word(room) = regex(
  "[^ \n\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{" + str(room + 1) + ",}",
)
#let shown(value, room: 23) = {
  let value = if value == none { "—" } else { str(value) }
  if calc.max(..value.split(" ").map(str.len)) <= room { return value }
  show long-word(room): word => word.text.clusters().chunks(4).map(array.join).join(box())
  value
}

#let day(time) = {
  if time == none { return "Not signed" }
  if time.position("-") != 4 { return time }
  let (year, month, day) = time.slice(0, 10).split("-").map(int)
  datetime(year: year, month: month, day: day).display("[day padding:none] [month repr:long] [year]")
}

#for column in ("reference", "state", "amount") {
  assert(record.at(column, default: none) != none, message: "the row has no " + column)
}
#let reference = str(record.reference)
#let currency = record.at("currency", default: none)
#let amount = exact(record.amount)
#let status = {
  let words = record.state.replace("_", " ").clusters()
  upper(words.at(0, default: "")) + words.slice(calc.min(1, words.len())).join()
}
#let items = record.at("items", default: none)
#if items == none or items == () {
  items = ((description: "Contract " + reference, quantity: 1, unit_price: record.amount),)
}
#let totals = items.map(item => exact(item.quantity) * exact(item.unit_price))

#set document(title: "Contract statement " + reference)
#set text(font: "Noto Sans", size: 10pt, fill: ink, lang: "en")
#set par(leading: 0.7em, spacing: 1.2em)
#set page(
  paper: "a4",
  margin: (x: 22mm, top: 24mm, bottom: 26mm),
  background: place(top, rect(width: 100%, height: 5mm, fill: accent)),
  footer: text(size: 8pt, fill: muted)[
    Contract statement #if reference.len() <= 40 { reference.replace("\n", " ") } #h(1fr)
    Page #context counter(page).display("1 of 1", both: true)
  ],
)
#show heading: set text(fill: accent)
#show heading.where(level: 1): set text(size: 24pt)
#show heading.where(level: 2): set text(size: 14pt)
#show heading: set block(above: 2em, below: 1em)
#set table(stroke: (x: none, top: none, bottom: rule), inset: (x: 6pt, y: 7pt))

#let facts(..rows) = table(
  columns: (1fr, 2.4fr),
  ..rows.pos().map(((label, value)) => (text(fill: muted, label), value)).flatten(),
)

= Contract statement

#text(fill: muted)[As recorded on #day(batch.captured_at) at #batch.captured_at.slice(11, 16) UTC]

#v(12mm)
#text(fill: muted)[Prepared for] \
#text(size: 16pt, weight: "bold", shown(record.signer))

#v(8mm)
#block(fill: tint, inset: 16pt, radius: 4pt, width: 100%, grid(
  columns: (3fr, 2fr),
  align: (left + bottom, right + bottom),
  gutter: 12pt,
  text(fill: muted)[Contract value], text(fill: muted)[Status],
  text(size: 20pt, weight: "bold", fill: accent)[
    #shown(money(amount), room: 22) #if currency != none { shown(currency, room: 12) }
  ],
  text(size: 16pt, shown(status, room: 11)),
))

== Particulars

#facts(
  ("Reference", shown(reference)),
  ("Counterparty", shown(record.signer)),
  ("Account", shown(record.at("tenant", default: none))),
  ("Signed on", day(record.signed_at)),
)

The next page lists what the value is made of. The last one says where these figures come from, and
how to check that this file is the one that was issued.

#pagebreak()

== Line items

#let titles = ("Description", "Quantity", "Unit price", "Amount")
#let sum = money(totals.sum())
#let lines = items.zip(totals).map(((item, total)) => (
  item.description, str(item.quantity), money(exact(item.unit_price)), money(total),
))
#let short-figures = sum.len() <= 14 and lines.all(((_, quantity, price, total)) => (
  quantity.len() <= 8 and price.len() <= 12 and total.len() <= 14
))
#let cells = if short-figures {
  lines.map(((description, ..figures)) => (shown(description), figures))
} else {
  lines.map(((description, ..figures)) => (
    shown(description, room: 10), figures.map(shown.with(room: 19)),
  ))
}
// A row of automatic height is laid out twice, so rows get one only if some description wraps.
#let row-height() = {
  let descriptions = measure(width: 82mm - 12pt, cells.map(array.first).join(linebreak()))
  if short-figures and descriptions.height < cells.len() * 14.14pt { 21.14pt } else { auto }
}

#context table(
  columns: if short-figures { (82mm, 22mm, 29mm, 33mm) } else { (1fr,) * 4 },
  rows: row-height(),
  align: (left, right, right, right),
  table.header(..titles.map(title => table.cell(fill: tint, strong(title)))),
  ..cells.flatten(),
  table.cell(colspan: 3)[*Total of the items*], strong(shown(sum, room: 19)),
)

#if totals.sum() != amount [
  The items differ from the contract value of #money(amount) by #money(totals.sum() - amount).
]

#pagebreak()

== Where these figures come from

This statement describes contract #shown(reference) as the database held it at one instant.
It is a rendition of that record and not the signed contract, which governs if the two differ.

#facts(
  ("Dataset", shown(batch.dataset)),
  ("Row", [#batch.row of #batch.rows]),
  ("Snapshot", batch.snapshot_id),
  ("Snapshot digest", [#batch.snapshot_digest.slice(0, 32) \ #batch.snapshot_digest.slice(32)]),
)

== How to check this file

+ Ask the sender for the manifest of this batch, manifest.dsse.json.
+ Get their public key by another route, such as their website.
+ Run *outlade verify* with this file, the manifest and the key. It needs no network.

The check shows that no byte has changed since the file was issued, and whose key vouches for it.
It does not show that the record itself was right.
