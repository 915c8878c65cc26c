// The selector of what was picked or cropped: what it matches, and the steps that can be made of it.
import { fill, h } from "../editor/dom.js";
import { ask, button, part, root, say, setup, tell } from "./page.js";
import { describe, elementAt, highlight, shown } from "./screen.js";
import { variables } from "./tries.js";

const TYPING_PAUSE_MS = 300;
const input = part("selector");
// The selector in the box, once the server has read it.
export let selector = null;
let asked = 0;
let timer;

export const isField = (element) => /EditText/.test(element?.attributes.class ?? "");

function selectedStep() {
  const step = window.jobEditor.selected()?.step;
  const [type, settings] = (step && typeof step === "object" && Object.entries(step)[0]) || [];
  return setup.slots[type] && settings && typeof settings === "object" ? { type, settings } : null;
}

function useIn(slot) {
  const { type, settings } = selectedStep();
  const kept = Object.entries(settings).filter(([key]) => slot || !setup.selectorKeys.includes(key));
  window.jobEditor.replaceSelected({ [type]: { ...Object.fromEntries(kept), ...(slot ? { [slot]: selector } : selector) } });
  window.jobEditor.mark(window.jobEditor.selected().path, null);
}

function offerUses() {
  const slots = (selector && setup.slots[selectedStep()?.type]) || [];
  fill(part("slots"), slots.map(([slot, label]) => h("button.ac-button", { "data-slot": slot, onclick: () => useIn(slot) }, label)));
  root.querySelectorAll("[data-add]").forEach((add) => (add.disabled = !selector));
}

// Only the answer to the latest question counts.
async function match(given) {
  const turn = ++asked;
  const reply = await ask("match", { ...shown.source, selector: given, variables });
  if (turn !== asked) return null;
  highlight(reply.boxes ?? []);
  return reply;
}

async function check() {
  const reply = await match(input.value);
  if (!reply) return;
  selector = reply.selector ?? null;
  part("count").textContent = reply.problem ?? say("matches", { count: reply.boxes.length });
  part("count").dataset.count = reply.boxes?.length ?? "";
  offerUses();
}

function write(text) {
  input.value = text;
  selector = null;
  offerUses();
  return check();
}

export function clear() {
  asked++;
  selector = null;
  part("choice").hidden = part("typing").hidden = button("tapPoint").hidden = true;
  part("matched").replaceChildren();
  highlight([]);
  describe(null);
}

export async function offer({ problem, position, proposals }) {
  clear();
  if (problem) return tell(problem, "bad");
  describe(elementAt(position));
  if (!proposals.length) return;
  const others = proposals.length > 1 ? proposals : [];
  fill(part("others"), others.map((text) => h("button.ac-link.ac-code", { title: text, onclick: () => write(text) }, text)));
  part("count").textContent = "";
  part("choice").hidden = false;
  await write(proposals[0]);
  part("typing").hidden = !isField(elementAt(position));
}

export async function showSelectedStep() {
  const { settings } = selectedStep() ?? {};
  if (selector) return offerUses();
  if (!shown || !setup.selectorKeys.some((key) => key in (settings ?? {}))) return part("matched").replaceChildren();
  const path = window.jobEditor.selected().path;
  const reply = await match(settings);
  if (reply) part("matched").textContent = reply.problem ?? say("selectedMatches", { path, count: reply.boxes.length });
}

input.addEventListener("input", () => {
  selector = null;
  offerUses();
  clearTimeout(timer);
  timer = setTimeout(check, TYPING_PAUSE_MS);
});
