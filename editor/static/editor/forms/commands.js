// Bind the toolbar, the keys and the clipboard, which all make the same edits.
import { byId } from "./dom.js";
import * as edits from "./edits.js";
import { toNode, toStep } from "./nodes.js";
import { openPalette } from "./palette.js";
import { say, setup } from "./setup.js";
import { store } from "./store.js";

const onStep = (edit) => () => store.selected && (() => edit(store.selected));

const moving = (findGap) => () => {
  const gap = store.selected && findGap(store.selected);
  if (!gap) return null;
  return () => {
    edits.move(store.selected, gap);
    byId("editor-spoken").textContent = say("moved", { path: store.selected.path });
  };
};

// Each gives what it would do now, or nothing if it does not apply.
const commands = {
  add: () => openPalette,
  undo: () => store.past.length && (() => store.undo()),
  redo: () => store.future.length && (() => store.redo()),
  up: moving((place) => edits.gapAlong(place, -1)),
  down: moving((place) => edits.gapAlong(place, 1)),
  in: moving(edits.gapInStepAbove),
  out: moving((place) => place.parent && edits.beside(place.parent, 1)),
  duplicate: onStep(edits.duplicate),
  toggle: onStep(edits.toggle),
  remove: onStep(edits.remove),
  commit: () => store.selected && edits.canCommit(store.selected) && (() => edits.toggleCommit(store.selected)),
};

const PLAIN_KEYS = { a: "add", d: "duplicate", e: "toggle", c: "commit", Delete: "remove", Backspace: "remove" };
const ALT_KEYS = { ArrowUp: "up", ArrowDown: "down", ArrowLeft: "out", ArrowRight: "in" };

export function run(name) {
  const command = setup.editable && commands[name]();
  if (command) command();
}

function commandFor({ key, target, altKey, ctrlKey, metaKey, shiftKey }) {
  const letter = key?.length === 1 ? key.toLowerCase() : key;
  if (ctrlKey || metaKey) {
    // A text field has its own undo.
    if (target.matches("textarea, input:not([type=checkbox], [type=file])")) return null;
    return { z: shiftKey ? "redo" : "undo", y: "redo" }[letter];
  }
  return byId("editor-tree").contains(target) && (altKey ? ALT_KEYS : PLAIN_KEYS)[letter];
}

function useClipboard(event) {
  if (!byId("editor-tree").contains(document.activeElement)) return;
  if (event.type === "paste") {
    let step;
    try {
      step = JSON.parse(event.clipboardData.getData("text/plain"));
    } catch {
      return; // It holds something else.
    }
    if (setup.editable && toNode(step).type) edits.insert(step);
  } else if (store.selected) {
    event.clipboardData.setData("text/plain", JSON.stringify(toStep(store.selected.node)));
    if (event.type === "cut") run("remove");
  }
  event.preventDefault();
}

export function startCommands() {
  const buttons = [...document.querySelectorAll(":is(.ed-top, .ed-tools) [data-command]")];
  // Not `disabled`, which would drop the focus of somebody who has just moved a step to the top.
  const update = () => buttons.forEach((button) => (button.ariaDisabled = !commands[button.dataset.command]()));
  buttons.forEach((button) => button.addEventListener("click", () => run(button.dataset.command)));
  document.addEventListener("keydown", (event) => {
    const name = !event.defaultPrevented && commandFor(event);
    if (!name) return;
    event.preventDefault();
    run(name);
  });
  for (const type of ["copy", "cut", "paste"]) document.addEventListener(type, useClipboard);
  store.on("change", update);
  store.on("selection", update);
  update();
}
