// A PDF's pages: drawn as they come into view, opened one at a time, and ticked for a split.
import { ask, home, show } from "./console.js";

const leaves = document.getElementById("leaves");
const dialog = document.getElementById("origin");
const split = document.getElementById("split");
const { query } = leaves.dataset;
const count = Number(leaves.dataset.pages);
let lastTicked;
let opening = 0;

const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach(({ target }) => draw(target)),
  { rootMargin: "600px" },
);

async function draw(further) {
  watcher.unobserve(further);
  const response = await ask(`${home}/pages/sheet?${query}&first=${further.dataset.first}`);
  await show(response, further);
  if (!further.querySelector(".leaf")) return;
  further.replaceWith(...further.children);
  tickAsTyped();
  watchEnd();
}

function watchEnd() {
  leaves.querySelectorAll(".further").forEach((further) => watcher.observe(further));
}

async function open(page, step) {
  const target = dialog.querySelector("[data-outcome]");
  const own = ++opening;
  if (!dialog.open) {
    target.replaceChildren(Object.assign(document.createElement("progress"), { ariaLabel: "Drawing" }));
    dialog.showModal();
  }
  const response = await ask(`${home}/pages/origin?${query}&page=${page}`);
  if (own !== opening) return;
  await show(response, target);
  (target.querySelector(`[data-step=${step}]`) ?? dialog.querySelector("button")).focus();
}

/** The positions in the text field, which alone is sent. The server refuses what it cannot read. */
function typedPages() {
  const pages = new Set();
  for (const part of split.elements.pages.value.split(",")) {
    const [, first, dash, last] = part.match(/^\s*(\d+)\s*(?:([-–—])\s*(?:(\d+)|end)?)?\s*$/) ?? [];
    const end = Math.min(last ?? (dash ? count : first), count);
    for (let page = Number(first); page <= end; page++) pages.add(page);
  }
  return pages;
}

function tickAsTyped() {
  if (!split) return;
  const pages = typedPages();
  for (const box of leaves.querySelectorAll("input")) box.checked = pages.has(Number(box.value));
}

function asRanges(pages) {
  const runs = [];
  for (const page of [...pages].sort((one, other) => one - other)) {
    if (runs.at(-1)?.[1] === page - 1) runs.at(-1)[1] = page;
    else runs.push([page, page]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ");
}

function tick(box, wholeRun) {
  const pages = typedPages();
  const page = Number(box.value);
  const from = wholeRun ? (lastTicked ?? page) : page;
  for (let each = Math.min(from, page); each <= Math.max(from, page); each++) {
    pages[box.checked ? "add" : "delete"](each);
  }
  lastTicked = page;
  split.elements.pages.value = asRanges(pages);
  split.elements.rule.value = "pages";
  showRule();
  tickAsTyped();
}

function showRule() {
  for (const part of split.querySelectorAll("[data-for]")) {
    part.hidden = !part.dataset.for.split(" ").includes(split.elements.rule.value);
  }
}

document.addEventListener("click", ({ target, shiftKey }) => {
  const { page, step } = target.closest("[data-page]")?.dataset ?? {};
  if (page) open(page, step);
  else if (target === dialog) dialog.close();
  else if (target.matches(".leaf input")) tick(target, shiftKey);
});
document.getElementById("jump")?.addEventListener("submit", (event) => {
  event.preventDefault();
  open(event.target.elements.page.value);
});
split?.elements.pages.addEventListener("input", tickAsTyped);
split?.elements.rule.addEventListener("change", showRule);
addEventListener("pageshow", () => split && showRule());
watchEnd();
