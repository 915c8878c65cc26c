// Summarize a step in a line, for its row in the tree.
import { asList, isMapping, isOn, say, setup, typeOf } from "./setup.js";

const LONGEST = 160;
const SHOWN_OTHERWISE = ["label", "enabled", "commit"];

function spell(field, value) {
  if (field.kind === "picture") return field.label;
  if (field.kind === "list") return asList(value).map((item) => spell(field.item, item)).join(" | ");
  if (field.kind === "shape" && isMapping(value)) return parts(setup.shapes[field.shape], value).join(", ");
  if (field.kind === "choice") return field.choices.find(([choice]) => choice === value)?.[1] ?? value;
  if (isMapping(value)) return Object.entries(value).map((pair) => pair.join(" = ")).join(", ");
  return String(value).slice(0, LONGEST);
}

function parts(shape, settings) {
  const given = shape.fields.filter(({ key }) => settings[key] != null && !SHOWN_OTHERWISE.includes(key));
  const rank = (field) => (field.group ? 0 : field.common ? 1 : 2);
  return given.sort((a, b) => rank(a) - rank(b)).map((field) => {
    const value = settings[field.key];
    if (field.kind === "switch") return isOn(value) ? field.label : `${field.label}: ${say("no")}`;
    if (settings.sensitive && field.key === "value") return "•••";
    const speaksForItself = [shape.shorthand, "id", "el", "image", "identity", "value"].includes(field.key);
    if (field.key === "text") return `“${spell(field, value)}”`;
    return speaksForItself ? spell(field, value) : `${field.label}: ${spell(field, value)}`;
  });
}

export const titleOf = (node) => String(node.settings.label || (typeOf(node.type)?.title ?? say("unknownStep")));

export const summaryOf = (node) =>
  (node.type ? parts(typeOf(node.type), node.settings).join(" · ") : JSON.stringify(node.raw)).slice(0, LONGEST);
