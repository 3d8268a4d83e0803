// What every page does: send forms without losing them, and stay current.
// HTML is only ever taken from the server, whose templates escape users' text.

export const { home, csrf } = document.body.dataset;
export const HEADERS = { "Outlade-Script": "1", "Outlade-Csrf": csrf ?? "" };
const OFFLINE = "The server did not answer. Check your connection and try again.";

if (!csrf) sessionStorage.clear();

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

export function showFault(target, text) {
  const note = Object.assign(document.createElement("p"), { className: "note bad", role: "alert" });
  note.textContent = text;
  target.replaceChildren(note);
}

/** Resolves with the response, or with null if there was none. */
export function ask(url, options = {}) {
  return fetch(url, { ...options, headers: { ...HEADERS, ...options.headers } }).catch(() => null);
}

export function post(url, fields, options = {}) {
  return ask(url, { method: "POST", body: new URLSearchParams(fields), ...options });
}

/** Follows the response if it names a page, and otherwise puts it into `target`. */
export async function show(response, target) {
  const next = response?.headers.get("Outlade-Location");
  if (next) return location.assign(next);
  // Anything that is not one of our fragments, such as a proxy's error page, is not shown.
  const ours = response?.headers.has("Content-Security-Policy");
  const body = ours ? await response.blob().catch(() => null) : null;
  if (!body) return showFault(target, response && !ours ? refusedByProxy(response) : OFFLINE);
  if (response.headers.has("Outlade-Job")) return save(response.headers, body, target);
  target.innerHTML = await body.text();
}

function refusedByProxy({ status }) {
  return `A server on the way answered with status ${status}. Try again, or send less.`;
}

function save(headers, file, target) {
  const name = decodeURIComponent(headers.get("Content-Disposition").split("UTF-8''")[1]);
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  const note = document.getElementById("downloaded").content.cloneNode(true);
  note.querySelector("[data-name]").textContent = name;
  note.querySelector("a").href = `${home}/jobs/${headers.get("Outlade-Job")}`;
  target.replaceChildren(note);
}

async function send(form, button) {
  const outcome = document.getElementById(form.getAttribute("data-send")) ?? form.querySelector("[data-outcome]");
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  form.ariaBusy = "true";
  button?.classList.add("working");
  const response = await post(url, new FormData(form, button));
  const target = (response?.ok && document.getElementById(button?.dataset.into)) || outcome;
  outcome.replaceChildren();
  await show(response, target);
  // While the next page loads, a second click must not make a second job.
  if (response?.status !== 204) settle(form);
  if (target !== outcome) target.focus();
  target.scrollIntoView({ block: target === outcome ? "nearest" : "start" });
}

function settle(form) {
  form.ariaBusy = null;
  form.querySelector(".working")?.classList.remove("working");
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  // Not form.dataset, which a field named "dataset" would hide.
  if (!form.hasAttribute("data-send")) return;
  event.preventDefault();
  if (!form.ariaBusy) send(form, event.submitter);
});
addEventListener("pageshow", () => document.querySelectorAll("form[aria-busy]").forEach(settle));

// Parts marked data-live="SECONDS" are replaced from a fresh copy of the page.
async function refresh() {
  const started = performance.now();
  // A job's page is held back for up to a second, and comes the moment that the job ends.
  const response = document.hidden ? null : await ask(location.href, { headers: { Prefer: "wait=1" } });
  if (response?.status === 401 || response?.status === 404) return location.reload();
  const text = response?.ok ? await response.text().catch(() => null) : null;
  document.body.classList.toggle("stale", !document.hidden && !text);
  if (text) {
    const fresh = new DOMParser().parseFromString(text, "text/html");
    if (fresh.body.dataset.csrf !== csrf) return location.reload(); // Another tab has switched.
    if (!fresh.querySelector("[data-live]")) return finish(fresh);
    for (const part of document.querySelectorAll("[data-live]")) {
      update(part, fresh.getElementById(part.id));
    }
  }
  keepCurrent(performance.now() - started);
}

function update(part, next) {
  if (!next || next.innerHTML === part.innerHTML) return;
  if (!getSelection().isCollapsed && getSelection().containsNode(part, true)) return;
  if ("announce" in part.dataset) announce(next.textContent);
  // The keyboard's place, and how far a table was scrolled, carry over to the new copy.
  const stops = (holder) => [...holder.querySelectorAll("a, button, [tabindex]")];
  const before = stops(part).map((stop) => [stop.scrollLeft, stop === document.activeElement]);
  part.replaceWith(next);
  for (const [position, stop] of stops(next).entries()) {
    const [scrolled, focused] = before[position] ?? [];
    if (scrolled) stop.scrollLeft = scrolled;
    if (focused) stop.focus({ preventScroll: true });
  }
}

function finish(fresh) {
  document.querySelector("main").replaceChildren(...fresh.querySelector("main").childNodes);
  announce(document.querySelector("[data-announce]")?.textContent ?? "");
}

function keepCurrent(spent) {
  const seconds = document.querySelector("[data-live]")?.dataset.live;
  if (seconds) setTimeout(refresh, seconds * 1000 - spent);
}
keepCurrent(1000);

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const code = button.previousElementSibling;
  // Browsers offer the clipboard only over HTTPS and on this machine.
  if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent);
  else getSelection().selectAllChildren(code);
  announce((button.textContent = navigator.clipboard ? "Copied" : "Selected"));
});
