// Try steps on the phone, and show each result at its step.
import { pause } from "../../core/ask.js";
import { fill, h } from "../forms/dom.js";
import { ask, button, part, phone, say, setup, tell, untilFinished } from "./page.js";
import { read } from "./screen.js";

const TRANSITION_MS = 500;

// What earlier tries read, and what the person gave, for the next try that begins after the steps that set them.
export const variables = {};
let marked = new Map();
let running = null;
let held = null;

function showVariables(wanted = []) {
  const field = (name) =>
    h("label.ac-field", {}, h("span", {}, name), h("input", {
      name,
      value: variables[name] ?? "",
      oninput: ({ target }) => (target.value ? (variables[name] = target.value) : delete variables[name]),
    }));
  const names = [...new Set([...wanted, ...Object.keys(variables)])];
  fill(part("variables").lastElementChild, names.map(field));
  part("variables").hidden = !names.length;
  if (!wanted.length) return;
  part("variables").open = true;
  part("variables").querySelector("input").focus();
}

function mark({ steps, path, finished }) {
  const marks = new Map(steps.map((step) => [step.path, [step.result, step.detail]]));
  if (path && !finished) marks.set(path, ["running", ""]);
  for (const at of new Set([...marked.keys(), ...marks.keys()])) {
    if (String(marked.get(at)) !== String(marks.get(at))) window.jobEditor.mark(at, ...(marks.get(at) ?? [null]));
  }
  marked = marks;
}

export function giveBack() {
  if (running) stop();
  if (held) ask("give_back", { phone: held }, { keepalive: true });
  held = null;
  part("held").hidden = true;
}

export const stop = () => running && ask("follow_try", { id: running, stop: true }, { keepalive: true });

// The try once it has ended, or nothing if it did not start.
async function perform(what, meanwhile) {
  const { jobId: job, session } = window.jobEditor;
  const question = { phone: phone(), job, session, is_action: setup.isAction, variables, ...what };
  let reply = await ask("start_try", question);
  if (reply.confirm) {
    if (!confirm(reply.problem)) return tell();
    reply = await ask("start_try", { ...question, confirmed: true });
  }
  if (!reply.problem) {
    [running, held] = [reply.id, question.phone];
    part("held").hidden = button("stop").hidden = false;
    tell(say("trying"), "busy");
    reply = await untilFinished("follow_try", { id: running }, meanwhile);
    running = null;
    button("stop").hidden = true;
  } else if (reply.variables) showVariables(reply.variables);
  if (reply.problem) return tell(reply.problem, "bad");
  tell(reply.reason, "bad");
  return reply;
}

export async function trySelected(only) {
  const path = window.jobEditor.selected()?.path;
  if (only && !path) return tell(say("selectStep"), "warn");
  const trial = await perform({ data: window.jobEditor.data(), path, only }, mark);
  if (!trial) return;
  mark(trial);
  Object.assign(variables, trial.variables);
  showVariables();
  if (trial.status === "success") tell(say("worked"), "good");
  await pause(TRANSITION_MS);
  await read();
}

// The step joins the job only if the phone took it. The wait is for the next picture, and does not.
export async function record(step, values = {}) {
  const trial = await perform({ steps: [step, { wait_still: { timeout: 2, quiet: 0.4 } }], variables: values });
  if (!trial) return;
  if (trial.steps.some(({ path, type, result }) => path === "1" && type in step && result === "ok")) window.jobEditor.addStep(step);
  await read();
}
