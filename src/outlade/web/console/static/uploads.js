// Files that are dropped or chosen, and their way to the server.
import { HEADERS, show, showFault } from "./console.js";

const LITTER = /^(\.DS_Store|__MACOSX|Thumbs\.db)$/;

/** Sends files back to back in one body. Only XMLHttpRequest tells how far an upload is. */
export function upload(url, files, { fields = [], headers = {}, progress, signal } = {}) {
  const query = new URLSearchParams(fields);
  for (const file of files) {
    query.append("name", file.name);
    query.append("size", file.size);
  }
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("POST", `${url}?${query}`);
    for (const pair of Object.entries({ ...HEADERS, ...headers })) request.setRequestHeader(...pair);
    request.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
    request.upload.onload = () => progress.removeAttribute("value");
    request.onerror = request.onabort = () => resolve(null);
    request.onload = () => {
      const lines = request.getAllResponseHeaders().trim().split("\r\n");
      const answered = lines.map((line) => line.split(/: (.*)/s, 2));
      resolve(new Response(request.response || null, { status: request.status, headers: answered }));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(new Blob(files));
  });
}

/** Calls `take` with the files that are chosen in a drop zone, or dropped anywhere on its page. */
export function onFiles(zone, take) {
  const input = zone.querySelector("input");
  const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
  input.addEventListener("change", () => {
    if (input.files.length) take([...input.files]);
    input.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!carriesFiles(event)) return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") droppedFiles(event.dataTransfer).then((all) => all.length && take(all));
    });
  }
}

async function droppedFiles({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return [...files];
  const top = entries.length === 1 ? entries[0].fullPath.length : 0;
  return (await Promise.all(entries.map((entry) => filesUnder(entry, top + 1)))).flat();
}

/** Each is named by its path, less the first `cut` characters. */
async function filesUnder(entry, cut) {
  if (LITTER.test(entry.name)) return [];
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [new File([file], entry.fullPath.slice(cut))];
  }
  const reader = entry.createReader();
  const found = [];
  // A reader gives a hundred entries at a time, and then none.
  const some = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  for (let children = await some(); children.length; children = await some()) {
    for (const child of children) found.push(...(await filesUnder(child, cut)));
  }
  return found;
}

// A form that is sent with the files dropped on it, and again when its options have changed.
for (const form of document.querySelectorAll("form[data-upload]")) {
  const outcome = form.querySelector("[data-outcome]");
  let files = [];
  let running;
  async function start() {
    running?.abort();
    const { signal } = (running = new AbortController());
    const progress = Object.assign(document.createElement("progress"), { ariaLabel: "Upload" });
    outcome.replaceChildren(progress);
    outcome.classList.remove("outdated");
    // The files of a field marked data-with="NAME" go last, and NAME says how many they are.
    const beside = form.querySelector("input[data-with]");
    const extra = [...beside.files];
    const fields = [...new FormData(form)].filter(([, value]) => value !== "");
    fields.push([beside.dataset.with, extra.length]);
    const options = { fields, progress, signal };
    const response = await upload(form.getAttribute("action"), [...files, ...extra], options);
    if (signal.aborted) return;
    await show(response, outcome);
    form.querySelector("[data-again]").hidden = false;
    // A remedy may name an option that is folded away.
    if (response?.status === 422) form.querySelector(".aside details")?.setAttribute("open", "");
    outcome.focus();
  }
  onFiles(form.querySelector("[data-drop]"), (chosen) => {
    if (chosen.length > 1 && !form.querySelector("[data-drop] [multiple]")) {
      return showFault(outcome, "Drop one file at a time.");
    }
    files = chosen;
    start();
  });
  form.querySelector(".aside").addEventListener("input", () => {
    outcome.classList.toggle("outdated", Boolean(outcome.querySelector(".card")));
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (files.length) start();
  });
}
