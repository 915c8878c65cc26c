// Handle clicks on the screen and on the buttons, in each mode. docs/reference/editor.md describes them.
import { onGesture } from "../../devices/pointer.js";
import { offerApps } from "./apps.js";
import * as choice from "./choice.js";
import { listElements } from "./elements.js";
import { stepOf } from "./gestures.js";
import { ask, button, exclusively, part, phone, root, say, setup, tell } from "./page.js";
import { giveBack, stop } from "./performing.js";
import { asPercent, elementAt, highlight, load, pixelOf, read, shown } from "./screen.js";
import { record, trySelected, variables } from "./trials.js";

let pointed = null;
let field = null;

const isRecording = () => root.dataset.mode === "record";
const add = (step) => (isRecording() ? exclusively(() => record(step)) : window.jobEditor.addStep(step));

function boxBetween(start, end) {
  const [[x1, y1], [x2, y2]] = [start, end].map(pixelOf);
  return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
}

// The innermost loop over rows that a new step would be in.
function loopAtSelection() {
  return window.jobEditor.enclosing().map((step) => step.for_each).find((loop) => loop?.el) ?? {};
}

async function pick(where) {
  const reply = await ask("point", { ...shown.source, ...where, loop: loopAtSelection() });
  await choice.offer(reply);
  return elementAt(reply.position);
}

// The settings of each step that is marked as a commit step, or is the only step of its `once`.
function commitsIn(data) {
  if (!data || typeof data !== "object") return [];
  const ofSelectors = (step) => Object.entries(step).filter(([type]) => choice.hasSelector(type)).map(([, settings]) => settings);
  const marked = ofSelectors(data).filter((settings) => /^(true|yes|on)$/i.test(settings?.commit));
  const sole = data.once?.steps?.length === 1 ? ofSelectors(data.once.steps[0]) : [];
  return [...marked, ...sole, ...Object.values(data).flatMap(commitsIn)];
}

// The server knows the saved job's commit steps by their selectors. This knows the editor's, by where they are.
async function isOnCommit([x, y]) {
  const asked = commitsIn(window.jobEditor.data()).map((selector) => ask("match", { ...shown.source, selector, variables }));
  const boxes = (await Promise.all(asked)).flatMap((reply) => reply.boxes ?? []);
  return boxes.some(([left, top, right, bottom]) => left <= x && x < right && top <= y && y < bottom);
}

async function recordGesture(gesture) {
  field = null;
  if (gesture.kind === "swipe") return record(stepOf(gesture));
  if (await isOnCommit(pixelOf(gesture.start))) return tell(say("isCommit"), "warn");
  const element = await pick({ at: pixelOf(gesture.start) });
  const step = stepOf(gesture, element, choice.selector);
  await record(step, choice.loopValues());
  if (!step.click_el || !choice.isField(element)) return;
  field = step.click_el;
  part("typing").hidden = false;
  part("typing").elements.text.focus();
}

const gestures = {
  record: recordGesture,
  async pick({ start }) {
    await pick({ at: pixelOf(start) });
    pointed = start;
    button("tapPoint").hidden = false;
  },
  crop: async ({ start, end }) => choice.offer(await ask("crop", { ...shown.source, box: boxBetween(start, end) })),
};

async function readAgain() {
  tell(say("reading"), "busy");
  if ((await read()) && shown.elements.length) tell();
}

const commands = {
  read: () => exclusively(readAgain),
  tryStep: () => exclusively(() => trySelected(true)),
  tryOnward: () => exclusively(() => trySelected(false)),
  openApp: () => add({ open_app: { package: shown.app, restart: true } }),
  tapPoint: () => add({ tap: { at: asPercent(pointed) } }),
  stop,
  giveBack,
};

function addOfChoice(type) {
  if (type !== "read_el") return add({ [type]: choice.selector });
  const name = /^[A-Za-z_]\w*$/.test(choice.selector.id ?? "") ? choice.selector.id : "value";
  exclusively(() => choice.withChoice({ type, settings: { as: name } }, "", (settings) => add({ [type]: settings })));
}

function setMode(mode) {
  root.dataset.mode = mode;
  field = null;
  choice.clear();
  // What is recorded has to be aimed at the screen as it is now.
  if (mode === "record") commands.read();
}

const fillAppMenus = () => phone() && document.querySelectorAll("#editor-step select[data-apps]").forEach(offerApps);

function start() {
  root.addEventListener("click", ({ target }) => {
    const { does, key, add: type } = target.closest("button")?.dataset ?? {};
    if (does) commands[does]();
    if (key) add({ press_key: key });
    if (type) addOfChoice(type);
  });
  root.querySelector(".in-modes").addEventListener("change", ({ target }) => setMode(target.value));
  part("phone").addEventListener("change", () => {
    giveBack();
    part("view").hidden = true;
    commands.read();
    fillAppMenus();
  });
  part("tree").addEventListener("change", ({ target }) => pick({ position: Number(target.value) }));
  part("typing").addEventListener("submit", (event) => {
    event.preventDefault();
    const target = isRecording() ? field : choice.selector;
    if (!target) return tell(say("needsField"), "warn");
    add({ input_text: { ...target, value: event.target.elements.text.value } });
    event.target.reset();
  });
  onGesture(
    part("screen"),
    (gesture) => exclusively(() => gestures[root.dataset.mode](gesture)),
    (from, to) => root.dataset.mode === "crop" && highlight([boxBetween(from, to)]),
  );
  document.addEventListener("job-editor:selection", choice.showSelectedStep);
  document.addEventListener("job-editor:selection", fillAppMenus);
  // The next click is for the identity, and must not be sent to the phone.
  document.addEventListener("job-editor:guarded", () => root.querySelector("[name=inspector-mode][value=pick]").click());
  document.addEventListener("inspector:screen", () => {
    button("openApp").hidden = !shown.app;
    listElements();
    choice.clear();
    choice.showSelectedStep();
  });
  addEventListener("pagehide", giveBack);
  if (setup.run) exclusively(async () => (await load({ source: "run", id: setup.run })) && tell(say("savedScreen"), "busy"));
}

if (window.jobEditor) start();
else document.addEventListener("job-editor:ready", start, { once: true });
