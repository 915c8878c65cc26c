// A person's finger, wheel and keyboard on a phone's picture, as the gestures of devices/wall/control.py.
import { pointOn, SLIP_PIXELS } from "./pointer.js";

// A touch that has neither moved nor lasted this long is sent as a tap, which no delay can turn into a long press.
const HOLD_MS = 350;
const SAMPLE_MS = 25;
const WHEEL_MS = 120;
// The wheel swipes clear of the screen's edges, which belong to Android, and too far to count as a tap.
const EDGE = 0.15;
const SHORTEST_SWIPE = 0.08;
const KEYS = {
  Enter: "enter", Backspace: "delete", Escape: "back",
  ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right",
};

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// A drag is handed over as it begins. Its `path` then grows, until it is `lifted`.
export function onFinger(picture, send, longestSeconds) {
  let touch = null;
  const seconds = () => (performance.now() - touch.at) / 1000;
  const sample = () => {
    if (seconds() > longestSeconds - 1) return lift();
    touch.drag.path.push([...pointOn(picture, touch.latest), seconds()]);
    if (!touch.isSent && (touch.hasMoved || seconds() * 1000 > HOLD_MS)) {
      touch.isSent = true;
      send(touch.drag);
    }
  };
  const lift = () => {
    if (!touch) return;
    clearInterval(touch.timer);
    touch.drag.lifted = true;
    touch = null;
  };
  const track = (event) => {
    if (touch?.first.pointerId !== event.pointerId) return false;
    touch.latest = event;
    touch.hasMoved ||= Math.hypot(event.clientX - touch.first.clientX, event.clientY - touch.first.clientY) > SLIP_PIXELS;
    return true;
  };
  picture.addEventListener("pointerdown", (event) => {
    if (event.button || touch) return;
    event.preventDefault();
    picture.setPointerCapture(event.pointerId);
    const drag = { kind: "drag", path: [[...pointOn(picture, event), 0]], lifted: false };
    touch = { first: event, latest: event, at: performance.now(), drag, timer: setInterval(sample, SAMPLE_MS) };
  });
  picture.addEventListener("pointermove", track);
  picture.addEventListener("pointerup", (event) => {
    if (!track(event)) return;
    if (touch.isSent || touch.hasMoved) sample();
    else send({ kind: "tap", start: pointOn(picture, touch.first) });
    lift();
  });
  picture.addEventListener("lostpointercapture", ({ pointerId }) => touch?.first.pointerId === pointerId && lift());
  picture.addEventListener("contextmenu", (event) => touch && event.preventDefault());
  addEventListener("blur", lift);
}

// Turns of the wheel add up to one swipe, which waits until the phone has done the last.
export function onWheel(picture, send, { isActive, isIdle }) {
  let turned = null;
  const flush = () => {
    if (!isIdle()) return setTimeout(flush, WHEEL_MS);
    const { point, by } = turned;
    const axis = Math.abs(by[0]) > Math.abs(by[1]) ? 0 : 1;
    const travel = -Math.sign(by[axis]) * clamp(Math.abs(by[axis]), SHORTEST_SWIPE, 1 - 2 * EDGE);
    const [start, end] = [[...point], [...point]];
    start[axis] = clamp(point[axis], EDGE - Math.min(travel, 0), 1 - EDGE - Math.max(travel, 0));
    end[axis] = start[axis] + travel;
    turned = null;
    if (travel) send({ kind: "swipe", start, end, seconds: 0.25 });
  };
  const turn = (event) => {
    if (!isActive() || event.ctrlKey) return;
    event.preventDefault();
    if (!turned) setTimeout(flush, WHEEL_MS);
    turned ??= { point: pointOn(picture, event), by: [0, 0] };
    const pixels = [1, 40, picture.clientHeight][event.deltaMode];
    turned.by[0] += (event.deltaX * pixels) / picture.clientWidth;
    turned.by[1] += (event.deltaY * pixels) / picture.clientHeight;
  };
  picture.addEventListener("wheel", turn, { passive: false });
}

// The field keeps nothing: text leaves it as soon as the input method has finished with it.
export function onKeyboard(field, send) {
  const flush = () => {
    if (field.value) send({ kind: "text", text: field.value });
    field.value = "";
  };
  field.addEventListener("input", (event) => event.isComposing || flush());
  field.addEventListener("compositionend", flush);
  field.addEventListener("keydown", (event) => {
    // Safari gives the key that ends a composition after it has ended, with the code 229.
    if (event.isComposing || event.keyCode === 229 || !KEYS[event.key]) return;
    event.preventDefault();
    send({ kind: "key", text: KEYS[event.key] }, { isRepeat: event.repeat });
  });
  // A phone's keyboard names no keys.
  field.addEventListener("beforeinput", (event) => {
    const key = { deleteContentBackward: "delete", insertLineBreak: "enter" }[event.inputType];
    if (!key || event.isComposing) return;
    event.preventDefault();
    send({ kind: "key", text: key });
  });
}
