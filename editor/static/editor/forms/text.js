// Handle the YAML tab and the upload. Text that can be read goes into the tree as it is typed.
import { byId, fill, h } from "./dom.js";
import { ask, notice } from "./server.js";
import { say } from "./setup.js";
import { store } from "./store.js";
import { validation } from "./validation.js";

const PAUSE_MS = 400;
const area = byId("job-text");
let timer;
// The text that the tree agrees with.
let agreed = "";

export const isAhead = () => area.value !== agreed;

function goToLine(number) {
  const lines = area.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  area.scrollTop = (number - 5) * parseFloat(getComputedStyle(area).lineHeight);
}

function listErrors({ faults = [], warnings = [] }) {
  const item = (tone) => ({ line, reason }) =>
    h(`button.ed-remark.ac-${tone}`, { onclick: () => goToLine(line ?? 1) }, line && `${say("line", { number: line })}: `, reason);
  fill(byId("editor-text-faults"), faults.map(item("bad")), warnings.map(item("warn")));
  byId("editor-drop-text").hidden = !isAhead();
}

// `work` is the tab's text or a file. Another tool's flow comes back as a job, perhaps after a question.
async function read(work, answers) {
  const before = area.value;
  const reply = await ask("read", work, answers);
  if (area.value !== before) return;
  if (reply.text === undefined) return notice("bad", reply.problem ?? reply.faults[0].reason);
  if (area.value !== reply.text) area.value = reply.text;
  if (store.load(reply.data, work instanceof File ? null : area)) {
    agreed = area.value;
    validation.take(reply);
  }
  listErrors(reply);
  const { text, button, fields } = reply.question ?? {};
  if (text) notice("warn", text, h("button.ac-button", { onclick: () => read(work, fields) }, button));
  else if (reply.converted) notice("busy", reply.converted);
}

// Whether the tree now holds what the text says.
export async function readText() {
  clearTimeout(timer);
  if (isAhead()) await read(area.value);
  return !isAhead();
}

export async function writeText() {
  const [work, before] = [store.text(), area.value];
  const { text, problem, faults } = await ask("write", work);
  if (area.value !== before) return true;
  if (work !== store.text()) return writeText();
  if (text === undefined) return notice("bad", problem ?? faults[0].reason);
  area.value = text;
  agreed = area.value;
  // Once more as text, for the errors' lines.
  listErrors({});
  ask("check", text).then((reply) => text === area.value && listErrors(reply));
  return true;
}

export function startText(showTab) {
  area.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(readText, PAUSE_MS);
  });
  byId("editor-drop-text").addEventListener("click", writeText);
  store.on("change", (source) => source !== area && !byId("editor-yaml").hidden && !isAhead() && writeText());
  byId("editor-file")?.addEventListener("change", async ({ target }) => {
    if (target.files[0]) await read(target.files[0]);
    target.value = "";
    if (isAhead()) showTab("yaml");
  });
}
