// Fill a menu with the apps of the chosen phone, which is asked once.
import { fill, h } from "../forms/dom.js";
import { ask, phone, say, untilFinished } from "./page.js";

const byPhone = new Map();

async function list(id) {
  const task = await ask("list_apps", { phone: id });
  const reply = task.problem ? task : await untilFinished("get_apps", task);
  if (reply.problem) byPhone.delete(id);
  return reply;
}

// Returns the problem, if the phone did not answer.
export async function offerApps(menu) {
  const id = phone();
  if (!byPhone.has(id)) byPhone.set(id, list(id));
  const { installed = [], system = [], problem } = await byPhone.get(id);
  if (id !== phone()) return;
  const option = (name) => h("option", { value: name }, name);
  fill(menu, h("option", { value: "" }, say("chooseApp")), installed.map(option), h("optgroup", { label: say("systemApps") }, system.map(option)));
  menu.hidden = Boolean(problem);
  return problem;
}
