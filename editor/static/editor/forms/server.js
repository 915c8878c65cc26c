// Send requests to the page's own address: see `answer` in editor/forms/page.py.
import { byId, fill, h } from "./dom.js";
import { say, setup } from "./setup.js";

// The cookie first: signing in again in another tab makes the page's own token worthless.
const token = () =>
  document.cookie.split("; ").find((pair) => pair.startsWith(`${setup.csrfCookie}=`))?.split("=")[1] ??
  document.querySelector("[name=csrfmiddlewaretoken]").value;

export async function ask(verb, work, fields = {}) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...fields, verb })) body.append(name, value);
  body.append("file", new Blob([work]), work.name ?? "job");
  try {
    const reply = await fetch(location.pathname, { method: "POST", body, headers: { "X-CSRFToken": token() } });
    return reply.redirected || reply.status === 403 ? { problem: say("signedOut") } : await reply.json();
  } catch {
    return { problem: say("unreachable") };
  }
}

export function notice(tone, text, ...buttons) {
  fill(byId("editor-notice"), text && h(`div.ac-note.ac-row.ac-spread.ac-${tone}`, {}, h("p.ed-lines", {}, text), h("div.ac-row", {}, buttons)));
}
