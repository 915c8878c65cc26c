// Draw the steps as a flat list of rows with levels. Only a changed row is drawn again, so a long job stays quick.
import { run } from "./commands.js";
import { byId, fill, focusFirst, h, icon } from "./dom.js";
import { canCommit, isEnabled } from "./edits.js";
import { shapeOf } from "./nodes.js";
import { isOn, say, setup } from "./setup.js";
import { ancestors, store } from "./store.js";
import { summaryOf, titleOf } from "./summary.js";
import { marks, validation } from "./validation.js";

const tree = byId("editor-tree");
const folded = new Set();
let rows = new Map();
let current = null;

const keyOf = ({ id, branch, heading }) => [id, branch, heading].join("/");
export const selectionOf = (element) => rows.get(element.closest?.("[role=treeitem]")?.dataset.key)?.selection;

function* looks(owner, level, off) {
  const branches = shapeOf(owner)?.branches ?? [];
  for (const { key: branch, label } of branches) {
    const headed = branch !== "steps" || branch !== branches[0].key;
    if (headed) yield [{ id: owner.id, branch, heading: true }, { kind: "heading", level, title: label }];
    for (const node of owner.branches[branch]) {
      const disabled = off || !isEnabled(node);
      yield [{ id: node.id }, lookOf(node, level, disabled)];
      if (!folded.has(node.id)) yield* looks(node, level + 1, disabled);
    }
    const where = owner.id ? `${store.places.get(owner.id).path} ${label}` : label;
    // A step's row says what is wrong with its lists. The job has no row.
    const notes = owner.id ? [] : validation.of(0).filter(({ path }) => path[0] === branch).map(noteOf);
    if (setup.editable) yield [{ id: owner.id, branch }, { kind: "slot", level, title: say("addStep"), where, notes }];
  }
}

function noteOf({ id, path = [], tone, text }) {
  const { fields = [], branches = [] } = (path.length && store.node(id) && shapeOf(store.node(id))) || {};
  const field = [...fields, ...branches].find(({ key }) => key === path[0]);
  return [tone, field ? `${field.label}: ${text}` : text];
}

function lookOf(node, level, off) {
  const place = store.places.get(node.id);
  const isCommit = isOn(node.settings.commit) || validation.commits.has(node.id);
  const inside = folded.has(node.id) ? validation.inside(node.id) : [];
  return {
    kind: "step",
    level,
    off,
    icon: shapeOf(node)?.icon ?? "help",
    title: titleOf(node),
    summary: summaryOf(node),
    open: shapeOf(node)?.branches.length ? !folded.has(node.id) : null,
    disabled: !isEnabled(node),
    commit: isCommit ? "is" : setup.editable && canCommit(place) && "could",
    notes: [...validation.of(node.id), ...inside, marks.get(node.id)].filter(Boolean).map(noteOf),
  };
}

function draw(row, look) {
  row.className = `ed-row ed-${look.kind}${look.off ? " ed-off" : ""}`;
  row.style.setProperty("--level", look.level - 1);
  row.ariaLevel = look.level;
  row.ariaExpanded = look.open ?? null;
  if (look.kind === "heading") return fill(row, look.title);
  const notes = look.notes.map(([tone, text]) => h(`span.ed-remark.ac-${tone}`, {}, text));
  if (look.kind === "slot") return fill(row, icon("add"), look.title, h("span.ac-unseen", {}, ` (${look.where})`), notes);
  row.draggable = setup.editable;
  const button = (tag, does, label, ...inner) =>
    h(`button.${tag}`, { tabindex: -1, "data-does": does, title: label, "aria-label": label }, inner);
  fill(
    row,
    look.open === null ? icon(look.icon) : button("ed-fold", "fold", say("collapse"), icon(look.open ? "expand_more" : "chevron_right")),
    h("span.ed-what", {}, h("span.ed-path"), " ", h("b", {}, look.title), " ", h("span.ed-summary", {}, look.summary)),
    look.disabled && h("span.ac-badge.ac-quiet", {}, say("disabled")),
    look.commit === "is" && button("ac-badge.ac-good", "commit", null, say("commit")),
    look.commit === "could" && button("ed-icon", "commit", say("makeCommit"), icon("flag")),
    notes,
  );
}

function render() {
  const hadFocus = tree.contains(document.activeElement);
  const before = rows;
  rows = new Map();
  for (const [selection, look] of looks(store.root, 1, false)) {
    const [key, signature] = [keyOf(selection), JSON.stringify(look)];
    const attributes = { role: "treeitem", tabindex: -1, "aria-selected": "false", "data-key": key };
    const row = before.get(key) ?? { selection, element: h("div", attributes) };
    const path = look.kind === "step" ? store.places.get(selection.id).path : null;
    if (row.signature !== signature) draw(row.element, look);
    // Apart from the rest, since one new step changes the number of every later one.
    if (path && (row.signature !== signature || row.path !== path)) {
      row.element.dataset.path = row.element.querySelector(".ed-path").textContent = path;
    }
    rows.set(key, Object.assign(row, { signature, path }));
  }
  before.forEach((row, key) => rows.has(key) || row.element.remove());
  let next = tree.firstChild;
  for (const { element } of rows.values()) {
    if (element === next) next = next.nextSibling;
    else tree.insertBefore(element, next);
  }
  highlight(hadFocus);
}

function highlight(focus) {
  if (current) Object.assign(current, { ariaSelected: "false", tabIndex: -1 });
  const chosen = rows.get(keyOf(store.selection))?.element;
  current = chosen ?? tree.firstChild;
  if (current) Object.assign(current, { ariaSelected: String(Boolean(chosen)), tabIndex: 0 });
  if (focus) current?.focus({ preventScroll: true });
}

function reveal() {
  const place = store.places.get(store.selection.id);
  const around = [...ancestors(place), ...(place && store.selection.branch ? [place] : [])];
  if (around.filter(({ node }) => folded.delete(node.id)).length) render();
  highlight(tree.contains(document.activeElement));
  // Only the tree scrolls, so that the page holds still under somebody who is recording.
  const [row, frame] = [current, tree].map((element) => element?.getBoundingClientRect());
  if (row) tree.scrollTop += Math.min(row.top - frame.top, Math.max(row.bottom - frame.bottom, 0));
}

function fold(id, shut) {
  folded[shut ? "add" : "delete"](id);
  render();
}

export const focusTree = () => current?.focus();

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const go = (element) => element && store.select(selectionOf(element));
  const { id, branch } = store.selection;
  const parent = branch ? id : store.selected.parent?.node.id;
  const act = {
    ArrowDown: () => go(current.nextSibling),
    ArrowUp: () => go(current.previousSibling),
    Home: () => go(tree.firstChild),
    End: () => go(tree.lastChild),
    ArrowRight: () => (current.ariaExpanded === "false" ? fold(id, false) : current.ariaExpanded && go(current.nextSibling)),
    ArrowLeft: () => (current.ariaExpanded === "true" ? fold(id, true) : parent && store.select({ id: parent })),
    Enter: () => (branch ? run("add") : focusFirst(byId("editor-step"))),
  }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
}

function onClick({ target }) {
  const selection = selectionOf(target);
  if (!selection) return;
  const does = target.closest("[data-does]")?.dataset.does;
  store.select(selection);
  if (does === "fold") fold(selection.id, !folded.has(selection.id));
  else if (does) run(does);
  else if (selection.branch && !selection.heading) run("add");
}

export function startTree() {
  tree.addEventListener("keydown", onKey);
  tree.addEventListener("click", onClick);
  store.on("change", render);
  store.on("validation", render);
  store.on("mark", render);
  store.on("selection", reveal);
  render();
}
