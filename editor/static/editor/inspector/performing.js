// Perform steps on the chosen phone as a trial, and give the phone back.
import { ask, button, part, phone, say, tell, untilFinished } from "./page.js";

let running = null;
let held = null;

export function giveBack() {
  if (running) stop();
  if (held) ask("give_back", { phone: held }, { keepalive: true });
  held = null;
  part("held").hidden = true;
}

export const stop = () => running && ask("follow_try", { id: running, stop: true }, { keepalive: true });

// The trial once it has ended, or nothing if it did not start. `lacking` is told of variables that need a value.
export async function perform(what, { meanwhile, lacking } = {}) {
  const question = { phone: phone(), ...what };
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
  } else if (reply.variables) lacking?.(reply.variables);
  if (reply.problem) return tell(reply.problem, "bad");
  tell(reply.reason, "bad");
  return reply;
}

// Performs loose steps, and waits for the next picture. `worked` says whether the phone took them all.
export async function send(steps, context, options) {
  const trial = await perform({ ...context, steps: [...steps, { wait_still: { timeout: 2, quiet: 0.4 } }] }, options);
  const isLast = ({ path, type }) => path === String(steps.length) && type in steps.at(-1);
  return trial && { ...trial, worked: trial.steps.some((row) => isLast(row) && row.result === "ok") };
}
