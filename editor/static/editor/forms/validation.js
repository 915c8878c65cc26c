// Hold the server's latest validation. Its remarks refer to nodes, so they stay with a step that is moved.
import { h, newId } from "./dom.js";
import { ancestors, store } from "./store.js";

// The outcomes of trials, by node id.
export const marks = new Map();

function remark(error, tone) {
  const place = error.step ? store.at(error.step) : undefined;
  let path = error.location;
  if (place) {
    // Each step on the way takes three keys: its list, its position and its type.
    path = place.path === error.step ? path.slice(3 * error.step.split(".").length) : [];
  }
  return { id: place?.node.id ?? 0, path, tone, text: error.labelled, line: error.line };
}

export const validation = {
  reply: {},
  remarks: [],
  commits: new Set(),

  // `reply` must be about the work as it is now.
  take(reply) {
    const { faults = [], warnings = [], commits = [] } = (this.reply = reply);
    this.remarks = [...faults.map((error) => remark(error, "bad")), ...warnings.map((error) => remark(error, "warn"))];
    this.commits = new Set(commits.map((path) => store.at(path)?.node.id));
    store.tell("validation");
  },

  of(id) {
    return this.remarks.filter((one) => one.id === id);
  },

  inside(id) {
    return this.remarks.filter((one) => [...ancestors(store.places.get(one.id))].some(({ node }) => node.id === id));
  },
};

// Puts each remark at the deepest field that the form has on its path.
export function showAtFields(form, remarks) {
  form.querySelectorAll(".ed-remark").forEach((note) => note.remove());
  for (const input of form.querySelectorAll("[aria-invalid]")) {
    input.removeAttribute("aria-invalid");
    input.removeAttribute("aria-errormessage");
  }
  const fields = new Map([...form.querySelectorAll("[data-field]:not([hidden])")].map((field) => [field.dataset.field, field]));
  for (const { path, tone, text } of remarks) {
    const keys = [...path];
    while (keys.length && !fields.has(keys.join("/"))) keys.pop();
    const field = fields.get(keys.join("/"));
    const note = h(`p.ed-remark.ac-${tone}`, { id: newId() }, text);
    field?.[keys.length ? "append" : "prepend"](note);
    field?.closest("details")?.setAttribute("open", "");
    const input = tone === "bad" && !field?.matches("fieldset") && field?.querySelector("input, textarea, select");
    if (!input) continue;
    input.setAttribute("aria-invalid", "true");
    input.setAttribute("aria-errormessage", note.id);
  }
}
