// Dropping on the upper half of a row puts the step before it; on the lower half, after it or first inside it.
import { byId } from "./dom.js";
import { beside, canMove, move, within } from "./edits.js";
import { store } from "./store.js";
import { selectionOf } from "./tree.js";

let dragged = null;
let marked = null;

function aim({ target, clientY }) {
  const selection = dragged && selectionOf(target);
  if (!selection) return null;
  const row = target.closest("[role=treeitem]");
  const { top, height } = row.getBoundingClientRect();
  const [node, place] = [store.node(selection.id), store.places.get(selection.id)];
  let [gap, side] = [null, "after"];
  if (selection.branch) [gap, side] = [within(node, selection.branch, selection.heading), selection.heading ? "after" : "before"];
  else if (clientY < top + height / 2) [gap, side] = [beside(place, 0), "before"];
  else if (row.ariaExpanded === "true") [gap, side] = [within(node, Object.keys(node.branches)[0], true), "inside"];
  else gap = beside(place, 1);
  return canMove(store.places.get(dragged), gap) ? { row, gap, side } : null;
}

function show(target) {
  marked?.removeAttribute("data-drop");
  marked = target?.row;
  marked?.setAttribute("data-drop", target.side);
}

export function startDragging() {
  const tree = byId("editor-tree");
  tree.addEventListener("dragstart", (event) => {
    dragged = selectionOf(event.target)?.id;
    event.dataTransfer.effectAllowed = "move";
    event.dataTransfer.setData("application/x-step", ""); // Safari drags nothing without data.
  });
  for (const type of ["dragenter", "dragover"]) {
    tree.addEventListener(type, (event) => {
      show(aim(event));
      if (marked) event.preventDefault();
    });
  }
  tree.addEventListener("drop", (event) => {
    const target = aim(event);
    event.preventDefault();
    if (target) move(store.places.get(dragged), target.gap);
  });
  tree.addEventListener("dragend", () => show((dragged = null)));
}
