// List the screen's elements, and the attributes of the chosen one.
import { fill, h } from "../forms/dom.js";
import { part } from "./page.js";
import { shown } from "./screen.js";

export function describe(element) {
  const attributes = element ? Object.entries({ ...element.attributes, bounds: element.box.join(", ") }) : [];
  fill(part("attributes"), attributes.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
  part("tree").value = element?.position ?? "";
}

function row({ position, depth, name, attributes }) {
  const words = [attributes.class.split(".").at(-1), name && `#${name}`, (attributes.text || attributes.desc).slice(0, 60)];
  return h("option", { value: position }, "\u00a0".repeat(depth) + words.filter(Boolean).join(" "));
}

export const listElements = () => fill(part("tree"), shown.elements.map(row));
