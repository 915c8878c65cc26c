// Draw the screenshot and the boxes over it, and zoom them.
import { fill, h } from "../forms/dom.js";
import { ask, part, phone, say, tell, untilFinished } from "./page.js";

const ZOOMS = [1, 1.5, 2, 3];
let zoom = 0;

// {source: {source, id}, size, app, elements}
export let shown = null;

export const pixelOf = (point) => point.map((share, axis) => Math.min(Math.floor(share * shown.size[axis]), shown.size[axis] - 1));
export const asPercent = (point) => point.map((share) => `${Number((share * 100).toFixed(1))}%`).join(", ");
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
  part("view").style.setProperty("--shape", reply.size[0] / reply.size[1]);
  part("view").hidden = false;
  // With no picture, the boxes are all that there is to point at.
  fill(part("boxes"), reply.picture ? [] : reply.elements.map((element) => box(element.box, "div.in-box")));
  if (!reply.elements.length) tell(say("noElements"), "warn");
  document.dispatchEvent(new Event("inspector:screen"));
  return true;
}

export async function read() {
  const source = await ask("read_screen", { phone: phone(), instead_of: shown?.source.source === "task" ? shown.source.id : null });
  if (source.problem) tell(source.problem, "bad");
  return !source.problem && load(source);
}

// The middle of what is in view stays there.
function zoomBy(steps) {
  const frame = part("frame");
  const middle = [(frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth, (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight];
  zoom = Math.min(Math.max(zoom + steps, 0), ZOOMS.length - 1);
  frame.style.setProperty("--zoom", ZOOMS[zoom]);
  frame.scrollTo(middle[0] * frame.scrollWidth - frame.clientWidth / 2, middle[1] * frame.scrollHeight - frame.clientHeight / 2);
  part("zoom").textContent = `${ZOOMS[zoom] * 100}%`;
}

part("view").querySelectorAll("[data-zoom]").forEach((button) => button.addEventListener("click", () => zoomBy(Number(button.dataset.zoom))));
