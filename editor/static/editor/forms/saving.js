// Validate while somebody types, and save. A refused save leaves the page, and so the work, as it is.
import { byId, fill, focusFirst, h, icon } from "./dom.js";
import { wrapInOnce } from "./edits.js";
import { ask, notice } from "./server.js";
import { say, setup } from "./setup.js";
import { store } from "./store.js";
import { summaryOf, titleOf } from "./summary.js";
import { showTab } from "./tabs.js";
import { isAhead, readText } from "./text.js";
import { focusTree } from "./tree.js";
import { validation } from "./validation.js";

const PAUSE_MS = 350;
const summary = byId("editor-verdict");
let { base } = setup;
let timer;
let saving = false;
let checkFailed = false;
let visited = -1;

async function check() {
  const work = store.text();
  const reply = await ask("check", work);
  if (work !== store.text()) return;
  if (reply.problem || checkFailed) notice("bad", reply.problem);
  checkFailed = Boolean(reply.problem);
  if (!checkFailed) validation.take(reply);
}

async function goTo({ id, path }) {
  const inTree = id || path[0] in store.root.branches;
  if (path[0] === "name" && !id) return focusFirst(byId("editor-name"));
  await showTab(inTree ? "steps" : "settings");
  if (!inTree) return focusFirst(byId("editor-settings").querySelector(".ed-remark")?.parentElement);
  store.select(id ? { id } : { id, branch: path[0] });
  focusTree();
}

function summarise() {
  const count = (tone) => validation.remarks.filter((remark) => remark.tone === tone).length;
  const [tone, symbol, word] = count("bad") ? ["bad", "error", "errors"] : count("warn") ? ["warn", "warning", "warnings"] : ["good", "check", "noErrors"];
  summary.className = `ac-button ac-${tone}`;
  fill(summary, icon(symbol), say(word, { count: count(tone) })).hidden = false;
}

// The block is selected afterwards, so that the next click on the screen can give it its identity.
async function guard(path) {
  await showTab("steps");
  wrapInOnce(store.at(path));
  notice("busy", say("guarded", { path }));
  document.dispatchEvent(new Event("job-editor:guarded"));
}

// The first answer is the safe one, unless there are taps to choose from.
function askPerson({ question, otherAnswers = [], taps = [], theirs }, answer) {
  const ofTap = (path) => {
    const { node } = store.at(path);
    return h("button.ac-button", { "data-tap": path, onclick: () => guard(path) }, `${path} ${titleOf(node)} ${summaryOf(node).slice(0, 40)}`);
  };
  const ofAnswer = ({ button, fields }, index) =>
    h(`button.ac-button${index || taps.length ? ".ac-quiet" : ""}`, { "data-answer": fields.answer ?? Object.keys(fields)[0], onclick: () => answer(fields) }, button);
  const link = theirs && h("a.ac-button", { href: theirs, target: "_blank" }, say("openTheirs"));
  notice("warn", question.text, link, taps.filter((path) => store.at(path)).map(ofTap), [question, ...otherAnswers].map(ofAnswer));
}

async function save(verb, answers = {}) {
  if (saving) return;
  saving = true;
  notice();
  const readable = await readText();
  const work = store.text();
  const reply = readable ? await ask(verb, work, { ...base, ...answers, session: setup.session ?? "" }) : {};
  saving = Boolean(reply.go);
  if (reply.go || reply.base) store.markSaved(work);
  if (reply.go) return location.assign(reply.go);
  if (reply.base) {
    base = reply.base;
    const address = new URL(location);
    address.searchParams.set("draft", "");
    history.replaceState(null, "", address);
    return notice("good", say("draftSaved"));
  }
  if (reply.question) return askPerson(reply, (fields) => save(verb, { ...answers, ...fields }));
  notice("bad", reply.problem ?? say("notSaved"));
  if (!reply.faults || work !== store.text()) return;
  clearTimeout(timer);
  validation.take({ ...validation.reply, faults: reply.faults, warnings: [] });
  if (byId("editor-yaml").hidden) goTo(validation.remarks[0]);
}

export function startSaving() {
  const buttons = [...document.querySelectorAll(".ed-top [data-save]")];
  buttons.forEach((button) => button.addEventListener("click", () => save(button.dataset.save)));
  summary.addEventListener("click", () => validation.remarks.length && goTo(validation.remarks[++visited % validation.remarks.length]));
  store.on("validation", summarise);
  store.on("change", () => {
    if (!checkFailed) notice();
    clearTimeout(timer);
    timer = setTimeout(check, PAUSE_MS);
  });
  addEventListener("beforeunload", (event) => (store.unsaved || isAhead()) && event.preventDefault());
  // An empty page is not greeted with errors.
  if (Object.keys(setup.data).length) check();
}
