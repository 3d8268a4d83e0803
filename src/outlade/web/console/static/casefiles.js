// The list of documents: uploading, ordering, and a draft that survives a reload.
import { announce, ask, csrf, home, show } from "./console.js";
import { onFiles, upload } from "./uploads.js";

const AT_ONCE = 3;
const LABELS = ["title", "date", "section"];
const DRAFT = `${csrf.slice(0, 16)}${location.search}`;
const form = document.getElementById("bundle");
const list = document.getElementById("documents");
const fileOf = new WeakMap();
const lanes = Array.from({ length: AT_ONCE }, () => Promise.resolve());
let turn = 0;
let dragged;

const field = (item, name) => item.querySelector(`[name=${name}]`);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function changed() {
  const items = [...list.children];
  const pages = items.reduce((sum, item) => sum + Number(item.dataset.pages ?? 0), 0);
  const tally = document.getElementById("tally");
  tally.hidden = !items.length;
  tally.firstElementChild.textContent = `${counted(items.length, "document")}, ${counted(pages, "page")}`;
  for (const id of ["preview", "outcome"]) document.getElementById(id).replaceChildren();
  // What has not been uploaded is remembered by name, so that it cannot drop out unnoticed.
  const draft = items.map((item) => item.draft ?? describe(item));
  sessionStorage.setItem(DRAFT, JSON.stringify(draft));
}

function describe(item) {
  const entries = ["id", ...LABELS].map((name) => [name, field(item, name)?.value]);
  return { name: item.dataset.name, ...Object.fromEntries(entries) };
}

function placeholder(name) {
  const item = document.getElementById("uploading").content.firstElementChild.cloneNode(true);
  item.dataset.name = field(item, "unready").value = item.querySelector("strong").textContent = name;
  return item;
}

/** Replaces a placeholder with the entry that `request` brings, a few at a time. */
function load(item, request, labels = {}) {
  const lane = turn++ % AT_ONCE;
  lanes[lane] = lanes[lane].then(async () => {
    if (!item.isConnected) return;
    const outcome = item.querySelector("[data-outcome]");
    await show(await request(), outcome);
    const entry = outcome.querySelector(".document");
    if (!entry) return;
    for (const name of LABELS) if (labels[name]) field(entry, name).value = labels[name];
    fileOf.set(entry, fileOf.get(item));
    item.replaceWith(entry);
    changed();
  });
}

function uploading(file, password = "") {
  const item = placeholder(file.name);
  const headers = { "Outlade-Pdf-Password": encodeURIComponent(password) };
  const progress = item.querySelector("progress");
  fileOf.set(item, file);
  load(item, () => upload(`${home}/documents`, [file], { headers, progress }));
  return item;
}

function restored(entry) {
  const item = Object.assign(placeholder(entry.name), { draft: entry });
  if (entry.id) load(item, () => ask(`${home}/documents/${entry.id}`), entry);
  else item.querySelector("[data-outcome]").textContent = "Not uploaded. Remove it, and add it again.";
  return item;
}

const ACTIONS = {
  up: (item) => item.previousElementSibling && item.after(item.previousElementSibling),
  down: (item) => item.nextElementSibling && item.before(item.nextElementSibling),
  unlock(item) {
    item.replaceWith(uploading(fileOf.get(item), item.querySelector("[type=password]").value));
  },
  remove(item) {
    const neighbour = item.nextElementSibling ?? item.previousElementSibling;
    (neighbour?.querySelector("[data-do=remove]") ?? form.querySelector("[type=file]")).focus();
    item.remove();
  },
};

function act(item, action) {
  ACTIONS[action](item);
  const position = [...list.children].indexOf(item) + 1;
  if (position) announce(`${item.dataset.name} is number ${position} of ${list.children.length}`);
  changed();
}

list.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-do]");
  if (button) act(button.closest(".document"), button.dataset.do);
});
list.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input")) return;
  event.preventDefault(); // Ending a title must not build the bundle.
  if (event.target.type === "password") act(event.target.closest(".document"), "unlock");
});
list.addEventListener("dragstart", (event) => {
  if (!event.target.matches?.(".thumb")) return;
  dragged = event.target.closest(".document");
  dragged.classList.add("dragged");
  event.dataTransfer.setData("application/x-outlade-document", "");
});
list.addEventListener("dragover", (event) => {
  const over = event.target.closest(".document");
  if (!dragged || !over) return;
  event.preventDefault();
  if (over === dragged) return;
  const { top, height } = over.getBoundingClientRect();
  over[event.clientY < top + height / 2 ? "before" : "after"](dragged);
});
list.addEventListener("dragend", () => {
  dragged?.classList.remove("dragged");
  dragged = null;
  changed();
});

form.addEventListener("input", changed);
form.elements.profile?.addEventListener("change", ({ target }) => {
  const { about = "", numbering = "", index } = target.selectedOptions[0].dataset;
  const choice = form.elements.numbering;
  document.getElementById("about-profile").textContent = about;
  // A profile that numbers its pages cannot be told not to.
  choice.options[0].disabled = Boolean(numbering);
  choice.value ||= numbering;
  form.elements.index.checked ||= index !== undefined;
});
document.getElementById("clear").addEventListener("click", () => {
  if (!confirm("Remove every document from the list?")) return;
  list.replaceChildren();
  changed();
});
onFiles(form.querySelector("[data-drop]"), (files) => {
  files.sort((one, other) => one.name.localeCompare(other.name, undefined, { numeric: true }));
  list.append(...files.map((file) => uploading(file)));
  changed();
});

list.append(...JSON.parse(sessionStorage.getItem(DRAFT) ?? "[]").map(restored));
changed();
