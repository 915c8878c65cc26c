// Convert between a step in the file's shape and a node of the tree: {id, type, settings, branches}.
import { isMapping, setup, typeOf } from "./setup.js";

let ids = 0;

function split(shape, mapping) {
  const settings = { ...mapping };
  const branches = {};
  for (const { key } of shape.branches) {
    const steps = settings[key] ?? [];
    if (!Array.isArray(steps)) return null;
    branches[key] = steps.map(toNode);
    delete settings[key];
  }
  return { settings, branches };
}

function read(step) {
  const mapping = typeof step === "string" ? { [step]: null } : step;
  const names = isMapping(mapping) ? Object.keys(mapping).filter(typeOf) : [];
  if (names.length !== 1) return null;
  const [type] = names;
  const { [type]: given, ...beside } = mapping;
  const { shorthand } = typeOf(type);
  const own = isMapping(given) ? given : given == null ? {} : shorthand && { [shorthand]: given };
  if (!own || Object.keys(beside).some((key) => key in own)) return null;
  const parts = split(typeOf(type), { ...own, ...beside });
  return parts && { type, ...parts };
}

// What can't be read as a step is kept as it is, so that it goes back into the file and gets its error.
export const toNode = (step) => ({ id: ++ids, ...(read(step) ?? { raw: step, settings: {}, branches: {} }) });

export function toRoot(data) {
  const parts = isMapping(data) && split(setup.root, data);
  return parts ? { id: 0, ...parts } : null;
}

export function toMapping({ settings, branches }) {
  const filled = Object.entries(branches).filter(([key, nodes]) => nodes.length || key === "steps");
  return { ...settings, ...Object.fromEntries(filled.map(([key, nodes]) => [key, nodes.map(toStep)])) };
}

export const toStep = (node) => (node.type ? { [node.type]: toMapping(node) } : node.raw);

export const shapeOf = (node) => (node.id ? typeOf(node.type) : setup.root);
