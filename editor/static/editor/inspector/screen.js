// Draw the screenshot, the boxes over it, and the element tree.
import { fill, h } from "../forms/dom.js";
import { ask, part, phone, say, tell, untilFinished } from "./page.js";

// {source: {source, id}, size, app, elements}
export let shown = null;

export const pixelOf = (point) => point.map((share, axis) => Math.min(Math.floor(share * shown.size[axis]), shown.size[axis] - 1));
export const elementAt = (position) => shown.elements.find((element) => element.position === position);

function box([left, top, right, bottom], tag) {
  const [width, height] = shown.size;
  const element = h(tag);
  const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  element.style.inset = shares.map((share) => `${share * 100}%`).join(" ");
  return element;
}

export function highlight(boxes) {
  part("boxes").querySelectorAll(".in-match").forEach((old) => old.remove());
  part("boxes").append(...boxes.map((each) => box(each, "div.in-box.in-match")));
}

export function describe(element) {
  const attributes = element ? Object.entries({ ...element.attributes, bounds: element.box.join(", ") }) : [];
  fill(part("attributes"), attributes.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
  part("tree").value = element?.position ?? "";
}

function row({ position, depth, name, attributes }) {
  const words = [attributes.class.split(".").at(-1), name && `#${name}`, (attributes.text || attributes.desc).slice(0, 60)];
  return h("option", { value: position }, "\u00a0".repeat(depth) + words.filter(Boolean).join(" "));
}

export async function load(source) {
  const reply = await untilFinished("get_screen", source);
  if (reply.problem) {
    tell(reply.problem, "bad");
    return false;
  }
  shown = { ...reply, source };
  const picture = part("screen").querySelector("img");
  picture.hidden = !reply.picture;
  if (reply.picture) picture.src = `data:image/jpeg;base64,${reply.picture}`;
  part("screen").style.aspectRatio = reply.size.join(" / ");
  part("view").classList.toggle("in-wide", reply.size[0] > reply.size[1]);
  part("view").hidden = false;
  // With no picture, the boxes are all that there is to point at.
  fill(part("boxes"), reply.picture ? [] : reply.elements.map((element) => box(element.box, "div.in-box")));
  fill(part("tree"), reply.elements.map(row));
  if (!reply.elements.length) tell(say("noElements"), "warn");
  document.dispatchEvent(new Event("inspector:screen"));
  return true;
}

export async function read() {
  const source = await ask("read_screen", { phone: phone(), instead_of: shown?.source.source === "task" ? shown.source.id : null });
  if (source.problem) tell(source.problem, "bad");
  return !source.problem && load(source);
}
