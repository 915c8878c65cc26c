// Starts the editor, and offers it to other scripts as `window.jobEditor`: see docs/reference/editor.md.
import { startCommands } from "./commands.js";
import { startDragging } from "./dragging.js";
import { insert, replace } from "./edits.js";
import { toStep } from "./nodes.js";
import { startSaving } from "./saving.js";
import { startSettings } from "./settings.js";
import { setup } from "./setup.js";
import { startStepForm } from "./step_form.js";
import { ancestors, store } from "./store.js";
import { showTab, startTabs } from "./tabs.js";
import { startText } from "./text.js";
import { startTree } from "./tree.js";
import { marks } from "./validation.js";

const TONES = { ok: "good", success: "good", miss: "bad", error: "bad", failed: "bad", unknown: "warn", running: "busy" };
const SIGNS = { good: "✓", bad: "✗", warn: "?", busy: "…", quiet: "–" };

const editor = {
  jobId: setup.jobId ?? null,
  session: setup.session,
  failure: setup.failure ?? null,
  data: () => JSON.parse(store.text()),
  selected: () => (store.selected ? { path: store.selected.path, step: structuredClone(toStep(store.selected.node)) } : null),
  enclosing() {
    const place = store.places.get(store.selection.id);
    return place ? [place, ...ancestors(place)].map(({ node }) => structuredClone(toStep(node))) : [];
  },
  addStep(step) {
    if (setup.editable) insert(step);
  },
  replaceSelected(step) {
    if (setup.editable && store.selected) replace(store.selected, step);
  },
  set(key, value) {
    if (setup.editable) store.set(key, value);
  },
  select(path) {
    const place = store.at(path);
    if (place) store.select({ id: place.node.id });
  },
  mark(path, result, detail) {
    const id = store.at(path)?.node.id;
    const tone = TONES[result] ?? "quiet";
    if (result) marks.set(id, { tone, text: `${SIGNS[tone]} ${detail ?? ""}` });
    else marks.delete(id);
    store.tell("mark");
  },
};

startTree();
startDragging();
startCommands();
startStepForm();
startSettings();
startText(showTab);
startTabs();
startSaving();

store.on("selection", () => document.dispatchEvent(new CustomEvent("job-editor:selection", { detail: editor.selected() })));
if (setup.failure?.path) {
  editor.select(setup.failure.path);
  editor.mark(setup.failure.path, "failed", setup.failure.reason);
}
window.jobEditor = editor;
document.dispatchEvent(new Event("job-editor:ready"));
