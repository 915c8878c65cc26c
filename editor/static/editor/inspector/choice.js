// Show the selector of what was picked or cropped, what it matches, and the steps that can be made of it.
import { fill, h } from "../forms/dom.js";
import { ask, button, exclusively, part, root, say, setup, tell } from "./page.js";
import { describe } from "./elements.js";
import { elementAt, highlight, shown } from "./screen.js";
import { variables } from "./trials.js";

const TYPING_PAUSE_MS = 300;
const input = part("selector");
// The selector in the box, once the server has read it.
export let selector = null;
// The position of the element that the selector was proposed for, until somebody types in the box.
let clicked = null;
// What a loop's variable is for the element that was clicked.
let values = {};
const earlier = new Map();
let prepared = new Map();
let offered = 0;
let asked = 0;
let timer;

export const isField = (element) => /EditText/.test(element?.attributes.class ?? "");

// Other steps have keys of the same names, such as the `package` of an app.
export const hasSelector = (type) => setup.slots[type]?.some(({ slot }) => slot === "");

function selectedStep() {
  const step = window.jobEditor.selected()?.step;
  const [type, settings] = (step && typeof step === "object" && Object.entries(step)[0]) || [];
  return setup.slots[type] && settings && typeof settings === "object" ? { type, settings } : null;
}

// Asks for a step's settings with the choice in one of its slots. Pointing again starts from what the step was before,
// so a wrong click leaves nothing behind.
function question({ type, settings }, slot) {
  const before = earlier.get(JSON.stringify([type, slot, settings])) ?? settings;
  return { ...shown.source, type, settings: before, slot, selector, position: clicked };
}

// The buttons' answers are fetched before they show, so that a press takes effect at once, even just before Save.
export async function withChoice(step, slot, apply) {
  const asked = question(step, slot);
  const reply = prepared.get(JSON.stringify(asked)) ?? (await ask("use", asked));
  tell(reply.problem ?? reply.said, reply.problem ? "bad" : "good");
  if (reply.problem) return;
  earlier.set(JSON.stringify([step.type, slot, reply.settings]), asked.settings);
  if (reply.boxes.length) highlight(reply.boxes);
  apply(reply.settings);
}

function useIn(slot) {
  const [step, path] = [selectedStep(), window.jobEditor.selected()?.path];
  if (!step) return tell(say("selectStep"), "warn");
  return withChoice(step, slot, (settings) => {
    if (window.jobEditor.selected()?.path !== path) return;
    window.jobEditor.replaceSelected({ [step.type]: settings });
    window.jobEditor.mark(path, null);
  });
}

// An action's preconditions are not in the tree, so the one that failed has a button of its own.
function useAsPrecondition() {
  const all = [window.jobEditor.data().preconditions ?? []].flat();
  const index = window.jobEditor.failure.precondition;
  const step = { type: "wait_el", settings: all[index] ?? {} };
  return withChoice(step, "", (keys) => window.jobEditor.set("preconditions", Object.assign(all, { [index]: keys })));
}

async function offerUses() {
  const [step, turn] = [selectedStep(), ++offered];
  root.querySelectorAll("[data-add]").forEach((add) => (add.disabled = !selector));
  if (!selector) return fill(part("slots"));
  const fits = (offer) => (!offer.with || offer.with in step.settings) && !(offer.without && offer.without in step.settings);
  const offers = (setup.slots[step?.type] ?? []).filter(fits);
  const questions = offers.map(({ slot }) => question(step, slot));
  const replies = await Promise.all(questions.map((asked) => ask("use", asked)));
  if (turn !== offered) return;
  prepared = new Map(questions.map((asked, index) => [JSON.stringify(asked), replies[index]]));
  const use = (slot, label, work) => h("button.ac-button", { "data-slot": slot, onclick: work }, label);
  const buttons = offers.map(({ slot, label }) => use(slot, label, () => useIn(slot)));
  if (window.jobEditor.failure?.precondition != null) {
    buttons.push(use("precondition", say("usePrecondition"), () => exclusively(useAsPrecondition)));
  }
  fill(part("slots"), buttons);
}

// Only the answer to the latest question counts.
async function match(given) {
  const turn = ++asked;
  const reply = await ask("match", { ...shown.source, selector: given, variables: { ...variables, ...values } });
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
  await offerUses();
}

function write(text) {
  input.value = text;
  selector = null;
  offerUses();
  return check();
}

export const loopValues = () => values;

export function clear() {
  asked++;
  [selector, values] = [null, {}];
  part("choice").hidden = part("typing").hidden = button("tapPoint").hidden = true;
  part("matched").replaceChildren();
  highlight([]);
  describe(null);
}

export async function offer({ problem, position, proposals, words, loop_values }) {
  clear();
  if (problem) return tell(problem, "bad");
  describe(elementAt(position));
  [clicked, values] = [position ?? null, loop_values ?? {}];
  if (!proposals.length) return;
  const option = (text, index) =>
    h("label", {}, h("input", { type: "radio", name: "inspector-proposal", checked: !index, onchange: () => write(text) }), words[index]);
  fill(part("others"), proposals.map(option));
  part("count").textContent = "";
  part("choice").hidden = false;
  await write(proposals[0]);
  part("typing").hidden = !isField(elementAt(position));
}

export async function showSelectedStep() {
  const { type, settings } = selectedStep() ?? {};
  if (selector) return offerUses();
  if (!shown || !hasSelector(type) || !setup.selectorKeys.some((key) => key in settings)) return part("matched").replaceChildren();
  const path = window.jobEditor.selected().path;
  const reply = await match(settings);
  if (reply) part("matched").textContent = reply.problem ?? say("selectedMatches", { path, count: reply.boxes.length });
}

input.addEventListener("input", () => {
  selector = clicked = null;
  part("others").querySelectorAll("input").forEach((option) => (option.checked = false));
  offerUses();
  clearTimeout(timer);
  timer = setTimeout(check, TYPING_PAUSE_MS);
});
