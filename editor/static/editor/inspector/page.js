// Hold what the inspector's parts share: their setup, the server, and the status line.
import { asker, pause } from "../../core/ask.js";
import { byId } from "../forms/dom.js";

const POLL_MS = 150;

export const root = byId("inspector");
export const part = (name) => byId(`inspector-${name}`);
export const button = (does) => root.querySelector(`[data-does=${does}]`);
export const setup = JSON.parse(part("setup").textContent);
export const ask = asker(setup.urls, setup.words.unreachable);
export const phone = () => Number(part("phone").value);
export const say = (word, values = {}) => setup.words[word].replace(/%\((\w+)\)s/g, (_, name) => values[name]);

export function tell(text, tone = "quiet") {
  Object.assign(part("status"), { textContent: text ?? "", className: `ac-note ac-${tone}` });
}

export async function untilFinished(name, question, meanwhile = () => {}) {
  for (;;) {
    const reply = await ask(name, question);
    if (reply.problem || reply.finished) return reply;
    meanwhile(reply);
    await pause(POLL_MS);
  }
}

// One thing at a time: a click on a screen that is about to be replaced would mean the wrong element.
export async function exclusively(work) {
  if (root.ariaBusy === "true") return;
  root.ariaBusy = "true";
  try {
    await work();
  } finally {
    root.ariaBusy = "false";
  }
}
