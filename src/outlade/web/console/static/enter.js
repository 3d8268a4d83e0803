// A link's token is in the fragment, which the browser sends nowhere by itself.
import { home, post, show } from "./console.js";

async function enter() {
  const token = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  const response = await post(`${home}/enter`, { token });
  const next = response?.headers.get("Outlade-Location");
  if (next) location.replace(next);
  else await show(response, document.getElementById("outcome"));
}

addEventListener("hashchange", enter);
enter();
