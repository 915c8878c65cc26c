// The mouse as a finger on a phone's picture. Points are fractions of the picture, so size and rotation don't matter.
export const SLIP_PIXELS = 8;
const LONG_PRESS_SECONDS = 0.6;

export function pointOn(surface, { clientX, clientY }) {
  const box = surface.getBoundingClientRect();
  const within = (share) => Math.min(Math.max(share, 0), 1);
  return [within((clientX - box.left) / box.width), within((clientY - box.top) / box.height)];
}

export function onGesture(surface, handle, whileMoving = () => {}) {
  let down = null;
  const pointOf = (event) => pointOn(surface, event);
  surface.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    event.preventDefault();
    surface.setPointerCapture(event.pointerId);
    down = event;
  });
  surface.addEventListener("pointermove", (event) => down && whileMoving(pointOf(down), pointOf(event)));
  surface.addEventListener("pointercancel", () => (down = null));
  surface.addEventListener("pointerup", (event) => {
    if (!down) return;
    const seconds = Math.min(Math.max((event.timeStamp - down.timeStamp) / 1000, 0.1), 5);
    const moved = Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > SLIP_PIXELS;
    const kind = moved ? "swipe" : seconds > LONG_PRESS_SECONDS ? "long_press" : "tap";
    const gesture = { kind, start: pointOf(down), end: pointOf(event), seconds: Number(seconds.toFixed(1)) };
    down = null;
    handle(gesture);
  });
}
