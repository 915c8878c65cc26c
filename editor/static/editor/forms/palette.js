// Draw the searchable list of step types and custom actions.
import { byId, fill, focusFirst, h, icon, newId } from "./dom.js";
import { insert } from "./edits.js";
import { say, setup } from "./setup.js";

const dialog = byId("editor-palette");
const search = dialog.querySelector("input");
const entries = [
  ...Object.entries(setup.types)
    .filter(([, type]) => type.allowed)
    .map(([name, type]) => ({ ...type, names: [type.title, name, type.english], step: { [name]: {} } })),
  ...setup.actions.map(({ name, icon, aliases }) => ({
    title: name,
    icon,
    category: say("customActions"),
    names: [name, ...aliases],
    step: { call: name },
  })),
];
let options = [];
let active = 0;

function choose({ step }) {
  dialog.close();
  insert(step);
  focusFirst(byId("editor-step"));
}

function activate(index) {
  active = Math.max(0, Math.min(index, options.length - 1));
  options.forEach((option, at) => (option.ariaSelected = at === active));
  search.setAttribute("aria-activedescendant", options[active]?.id ?? "");
  options[active]?.scrollIntoView({ block: "nearest" });
}

function list() {
  const query = search.value.trim().toLowerCase();
  const holds = (text) => query.split(/\s+/).every((word) => text.toLowerCase().includes(word));
  const found = entries.filter(({ names, category }) => holds([...names, category].join(" ")));
  const option = (entry) => h("div", { role: "option", id: newId(), onclick: () => choose(entry) }, icon(entry.icon), entry.title);
  const categories = [...new Set(found.map(({ category }) => category))].map((title) => {
    const members = found.filter(({ category }) => category === title).map(option);
    return h("div", { role: "group", "aria-label": title }, h("span.ac-small", { "aria-hidden": "true" }, title), members);
  });
  options = [...fill(byId("editor-choices"), categories).querySelectorAll("[role=option]")];
  dialog.querySelector("[role=status]").textContent = found.length ? "" : say("noMatch");
  const first = (fits) => found.findIndex(({ names }) => names.some((name) => fits(name.toLowerCase())));
  const best = [first((name) => name === query), first((name) => name.startsWith(query)), first(holds)];
  activate(best.find((index) => index >= 0) ?? 0);
}

export function openPalette() {
  search.value = "";
  dialog.showModal();
  list();
}

search.addEventListener("input", list);
search.addEventListener("keydown", (event) => {
  const act = { ArrowDown: () => activate(active + 1), ArrowUp: () => activate(active - 1), Enter: () => options[active]?.click() }[event.key];
  // While Chinese is being composed, these keys belong to the input method.
  if (!act || event.isComposing) return;
  event.preventDefault();
  act();
});
dialog.addEventListener("click", ({ target, clientX, clientY }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  if (target === dialog && (clientX < left || clientX > right || clientY < top || clientY > bottom)) dialog.close();
});
