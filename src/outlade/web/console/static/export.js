// Keeps the Export form's choices and its estimate in step with what is ticked.
import { home, post, show } from "./console.js";

const PAUSE_MILLISECONDS = 250;
const form = document.getElementById("export");
const running = new Map();
let timer;

/** Fills one part from the server. A later call for the same part cancels an earlier one. */
async function fill(id) {
  running.get(id)?.abort();
  const { signal } = running.set(id, new AbortController()).get(id);
  const target = document.getElementById(id);
  target.ariaBusy = "true";
  const response = await post(`${home}/export/${id}`, new FormData(form), { signal });
  if (signal.aborted) return;
  running.delete(id);
  await show(response, target);
  target.ariaBusy = null;
}

function listZones() {
  const names = ["UTC", ...Intl.supportedValuesOf("timeZone")];
  document.getElementById("zones")?.replaceChildren(...names.map((name) => new Option("", name)));
}

async function changed({ target }) {
  clearTimeout(timer);
  document.getElementById("preview").replaceChildren();
  document.getElementById("estimate").ariaBusy = "true";
  if (target.name === "dataset") {
    await fill("choices");
    listZones();
  }
  timer = setTimeout(fill, PAUSE_MILLISECONDS, "estimate");
}

if (form) {
  form.addEventListener("input", changed);
  form.addEventListener("click", (event) => {
    const { tick } = event.target.dataset;
    if (!tick) return;
    for (const box of event.target.closest("fieldset").querySelectorAll("[type=checkbox]")) {
      box.checked = tick === "all";
    }
    changed(event);
  });
  // Until the fields of a newly ticked dataset are there, the form is not what it seems to be.
  form.addEventListener("submit", (event) => {
    if (!document.getElementById("choices").ariaBusy) return;
    event.preventDefault();
    event.stopPropagation();
  });
  listZones();
  fill("estimate");
}
