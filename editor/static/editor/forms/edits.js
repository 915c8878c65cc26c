// Edit the tree. Each edit is one step of the undo history.
import { toNode, toStep } from "./nodes.js";
import { isOn, setup, typeOf } from "./setup.js";
import { ancestors, store } from "./store.js";

const indexOf = ({ node, siblings }) => siblings.indexOf(node);

// A gap is a position between steps: {owner, list, index}.
export const beside = (place, offset) => ({
  owner: place.parent?.node ?? store.root,
  list: place.siblings,
  index: indexOf(place) + offset,
});

export function within(owner, branch, atStart = false) {
  const list = owner.branches[branch];
  return { owner, list, index: atStart ? 0 : list.length };
}

function gapAtSelection() {
  const { id, branch, heading } = store.selection;
  const node = store.node(id);
  // A visit that has its way to the list takes new steps as chores.
  const inner = branch ?? (node.branches.open?.length ? "steps" : Object.keys(node.branches)[0]);
  return inner ? within(node, inner, heading) : beside(store.selected, 1);
}

export function insert(step, gap = gapAtSelection()) {
  const node = toNode(structuredClone(step));
  gap.list.splice(gap.index, 0, node);
  store.changed({ select: { id: node.id } });
}

export function replace(place, step) {
  place.siblings[indexOf(place)] = { ...toNode(structuredClone(step)), id: place.node.id };
  store.changed();
}

export function wrapInOnce(place) {
  const { type, settings } = place.node;
  const block = toNode({ once: { steps: [{ [type]: { ...settings, commit: true } }] } });
  place.siblings[indexOf(place)] = block;
  store.changed({ select: { id: block.id } });
}

export function canMove(place, gap) {
  const owner = store.places.get(gap.owner.id);
  return ![owner, ...ancestors(owner)].includes(place);
}

export function move(place, gap) {
  const from = indexOf(place);
  place.siblings.splice(from, 1);
  gap.list.splice(gap.list === place.siblings && from < gap.index ? gap.index - 1 : gap.index, 0, place.node);
  store.changed({ select: { id: place.node.id } });
}

// The gap one up or down: past a neighbour or, at the end of a list, in the next list or outside.
export function gapAlong(place, way) {
  if (place.siblings[indexOf(place) + way]) return beside(place, way < 0 ? -1 : 2);
  const { owner } = beside(place, 0);
  const branches = Object.keys(owner.branches);
  const next = branches[branches.indexOf(place.branch) + way];
  return next ? within(owner, next, way > 0) : place.parent && beside(place.parent, way < 0 ? 0 : 1);
}

export function gapInStepAbove(place) {
  const above = place.siblings[indexOf(place) - 1];
  const branch = above && Object.keys(above.branches).at(-1);
  return branch && within(above, branch);
}

export function remove(place) {
  const { owner, list, index } = beside(place, 0);
  list.splice(index, 1);
  const next = list[index] ?? list[index - 1];
  store.changed({ select: next ? { id: next.id } : { id: owner.id, branch: place.branch } });
}

export const duplicate = (place) => insert(toStep(place.node), beside(place, 1));

export const isEnabled = (node) => isOn(node.settings.enabled ?? true);

export function toggle({ node }) {
  if (isEnabled(node)) node.settings.enabled = false;
  else delete node.settings.enabled;
  store.changed();
}

function blockAround(place) {
  const guards = ({ type, settings }) => typeOf(type).block && (typeOf(type).needsIdentity || "dedup" in settings);
  return [...ancestors(place)].find((outer) => guards(outer.node));
}

// An action's commit step may belong to a block in the job that calls it.
export const canCommit = (place) =>
  typeOf(place.node.type)?.acting &&
  Boolean(blockAround(place) || setup.kind === "action" || isOn(place.node.settings.commit));

export function toggleCommit(place) {
  const [block, was] = [blockAround(place), isOn(place.node.settings.commit)];
  for (const other of was ? [place] : store.places.values()) {
    if (blockAround(other) === block) delete other.node.settings.commit;
  }
  if (!was) place.node.settings.commit = true;
  store.changed();
}
