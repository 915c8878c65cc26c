// Try steps on the phone, and show each result at its step.
import { pause } from "../../core/ask.js";
import { fill, h } from "../forms/dom.js";
import { part, say, setup, tell } from "./page.js";
import { perform, send } from "./performing.js";
import { read } from "./screen.js";

const TRANSITION_MS = 500;

// What earlier tries read, and what the person gave, for the next try that begins after the steps that set them.
export const variables = {};
let marked = new Map();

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

function context() {
  const { jobId: job, session } = window.jobEditor;
  return { job, session, is_action: setup.isAction, variables };
}

export async function trySelected(only) {
  const path = window.jobEditor.selected()?.path;
  if (only && !path) return tell(say("selectStep"), "warn");
  const trial = await perform({ ...context(), data: window.jobEditor.data(), path, only }, { meanwhile: mark, lacking: showVariables });
  if (!trial) return;
  mark(trial);
  Object.assign(variables, trial.variables);
  showVariables();
  if (trial.status === "success") tell(say("worked"), "good");
  await pause(TRANSITION_MS);
  await read();
}

// The step joins the job only if the phone took it.
export async function record(step, values = {}) {
  const trial = await send([step], { ...context(), variables: values }, { lacking: showVariables });
  if (!trial) return;
  if (trial.worked) window.jobEditor.addStep(step);
  await read();
}
