// Turn a gesture on the screen into a step.
import { asPercent, shown } from "./screen.js";

// A nameless element that fills this much of the screen is a canvas, where only the point means anything.
const CANVAS_SHARE = 0.5;

function isCanvas({ box: [left, top, right, bottom], attributes }) {
  const share = ((right - left) * (bottom - top)) / (shown.size[0] * shown.size[1]);
  return share > CANVAS_SHARE && !attributes.text && !attributes.desc;
}

// `element` is what lies under the gesture's start, and `selector` finds it.
export function stepOf({ kind, start, end, seconds }, element, selector) {
  if (kind === "swipe") return { swipe: { from: asPercent(start), to: asPercent(end), duration: seconds } };
  const isNamed = element && selector && !isCanvas(element);
  const target = isNamed ? selector : { at: asPercent(start) };
  if (kind === "long_press") return { long_press: { ...target, duration: seconds } };
  return { [isNamed ? "click_el" : "tap"]: target };
}
