// Send each move of the wizard to editor/wizard/views.py, perform on the phone what it asks for, and show its reply.
import { onGesture } from "../../devices/pointer.js";
import { byId } from "../forms/dom.js";
import { offerApps } from "../inspector/apps.js";
import { stepOf } from "../inspector/gestures.js";
import { ask, exclusively, part, phone, root, say, tell } from "../inspector/page.js";
import { giveBack, send, stop } from "../inspector/performing.js";
import { elementAt, highlight, pixelOf, read, shown } from "../inspector/screen.js";

const form = byId("wizard-question");
const storageKey = `autocontrol-wizard-${root.dataset.user}`;
// {answers, fields, mode, phone}: what has been shown, and what has been typed or chosen since.
const kept = JSON.parse(localStorage.getItem(storageKey) ?? "{}");

const stage = () => form.querySelector("[data-stage]")?.dataset.stage;
const mode = () => form.elements.mode?.value;
const showMode = () => (root.dataset.mode = mode() === "tap" ? "record" : "pick");

function keep(changes) {
  localStorage.setItem(storageKey, JSON.stringify(Object.assign(kept, changes)));
}

function show({ html, answers }) {
  const before = stage();
  keep({ answers, fields: {}, mode: before && before !== answers.stage ? null : kept.mode });
  form.innerHTML = html;
  if (kept.mode && form.elements.mode?.length) form.elements.mode.value = kept.mode;
  (form.elements.text ?? form.querySelector("[data-stage]")).focus({ preventScroll: stage() === before });
  if (stage() !== before) highlight([]);
  showMode();
}

// The app that was chosen before, or else the one in front.
async function chooseApp() {
  const menu = form.elements.app;
  const problem = await offerApps(menu);
  if (problem) return tell(problem, "bad");
  const inFront = menu.querySelector("optgroup")?.querySelector(`[value="${CSS.escape(shown?.app)}"]`) ? "" : shown?.app;
  menu.value = menu.dataset.chosen || inFront || "";
}

async function request(question) {
  const reply = await ask("wizard_move", { phone: phone(), answers: kept.answers, fields: kept.fields, ...question });
  if (!reply.confirm) return reply;
  return confirm(reply.problem) ? request({ ...question, confirmed: [...(question.confirmed ?? []), reply.confirm] }) : null;
}

// Returns whether the move was made.
async function move(verb, more = {}) {
  const reply = await request({ do: verb, ...more });
  tell(reply?.problem, "bad");
  if (!reply || reply.problem) return false;
  if (reply.go) {
    localStorage.removeItem(storageKey);
    return location.assign(reply.go);
  }
  if (reply.perform.length) return perform(verb, reply);
  show(reply);
  if (stage() === "app") await chooseApp();
  return true;
}

async function perform(verb, reply) {
  const before = { ...kept };
  // Kept first: after a reload in the middle of it, the step has most likely been sent.
  keep({ answers: reply.answers, fields: {} });
  const trial = await send(reply.perform, { session: reply.answers.session });
  // Back also works while the phone does not.
  if (trial?.worked || verb === "back") show(reply);
  else keep(before);
  if (verb === "point" && trial?.worked) await move("rows", { index: trial.id });
  else if (trial) await read();
  return true;
}

async function touch(gesture) {
  if (!mode() || (gesture.kind === "swipe" && mode() !== "tap")) return;
  const found = gesture.kind === "swipe" ? {} : await ask("point", { ...shown.source, at: pixelOf(gesture.start) });
  if (found.problem) return tell(found.problem, "bad");
  const element = elementAt(found.position);
  highlight(element ? [element.box] : []);
  await move(mode(), { screen: shown.source, position: found.position, step: stepOf(gesture, element, found.selector) });
}

async function refresh() {
  tell(say("reading"), "busy");
  if (await read()) tell();
  if (stage() === "app") await chooseApp();
}

root.addEventListener("click", (event) => {
  const { do: verb, does, index, key, question } = event.target.closest("button")?.dataset ?? {};
  if (verb) event.preventDefault();
  if (form.elements.app) keep({ fields: { app: form.elements.app.value } });
  if (verb && (!question || confirm(question))) exclusively(() => move(verb, { index: Number(index ?? 0) }));
  if (key) exclusively(() => move("tap", { step: { press_key: { key } } }));
  if (does === "read") exclusively(refresh);
  if (does === "stop") stop();
});
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || event.target.name !== "text") return;
  event.preventDefault();
  exclusively(() => move("type"));
});
form.addEventListener("input", () => {
  keep({ fields: Object.fromEntries(new FormData(form)), mode: mode() });
  showMode();
});
part("phone").addEventListener("change", () => {
  giveBack();
  keep({ phone: phone() });
  part("view").hidden = true;
  exclusively(refresh);
});
onGesture(part("screen"), (gesture) => exclusively(() => touch(gesture)));
addEventListener("pagehide", giveBack);

if (part("phone").querySelector(`[value="${Number(kept.phone)}"]`)) part("phone").value = kept.phone;
root.ariaBusy = "false";
exclusively(async () => {
  if (await move("show")) await refresh();
});
