// One request at a time keeps the tiles in view fresh or, while a phone is open, only that phone.
import { asker, pause } from "../core/ask.js";
import { gestureQueue } from "./gestures.js";
import { onFinger, onKeyboard, onWheel } from "./hand.js";

const TILES_MS = 1000;
const OPEN_MS = 250;
const RENEW_MS = 30000;
// A phone that somebody has walked away from goes back to its jobs.
const IDLE_MS = 10 * 60000;

const byId = (id) => document.getElementById(id);
const setup = JSON.parse(byId("wall-setup").textContent);
const ask = asker(setup.urls, setup.unreachable);
const dialog = byId("wall-phone");
const large = dialog.querySelector("img");
const inView = new Set();
const keyboard = byId("wall-keyboard");
const gestures = gestureQueue(ask, (problem) => say(byId("wall-refusal"), problem), setup);
let inHand = false;
let takenAt = 0;
let touchedAt = 0;

const openPhone = () => Number(dialog.dataset.phone);

function say(note, text) {
  note.textContent = text ?? "";
  note.hidden = !text;
}

function show(view, tile) {
  const part = (name) => view.querySelector(`[data-part=${name}]`);
  for (const name of ["state", "battery", "note", "step"]) part(name).textContent = part(name).title = tile[name];
  part("state").className = `ac-badge ${tile.tone}`;
  part("battery").className = tile.batteryLow ? "ac-bad" : "";
  view.classList.toggle("wall-stale", !tile.live);
  if (view === dialog) byId("wall-inbox").hidden = !tile.lent;
  if (!("digest" in tile)) return;
  const picture = view.querySelector("img");
  view.dataset.digest = tile.digest;
  picture.hidden = !tile.picture;
  if (tile.picture) picture.src = `data:image/jpeg;base64,${tile.picture}`;
}

async function look() {
  const views = dialog.open ? [dialog] : [...inView].slice(0, setup.mostVisible);
  if (document.hidden || !views.length) return;
  const tiles = Object.fromEntries(views.map(({ dataset }) => [dataset.phone, dataset.digest ?? ""]));
  const askedAt = Date.now();
  const reply = await ask("look", { tiles, large: dialog.open });
  say(byId("wall-problem"), reply.problem);
  for (const view of views) {
    const tile = reply.tiles?.[view.dataset.phone];
    if (tile) show(view, tile);
    else view.classList.add("wall-stale");
  }
  if (inHand && askedAt > takenAt && reply.tiles?.[openPhone()]?.mine === false) {
    gestures.clear();
    setInHand(false);
    say(byId("wall-refusal"), setup.released);
  }
}

function setInHand(value) {
  inHand = value;
  dialog.classList.toggle("wall-in-hand", value);
  byId("wall-controls").hidden = !value;
  dialog.querySelector("[data-does=take]").hidden = value;
}

async function take() {
  const phone = openPhone();
  const { problem } = await ask("take_over", { phone });
  if (!dialog.open || phone !== openPhone()) return ask("let_go", { phone });
  say(byId("wall-refusal"), problem);
  takenAt = touchedAt = Date.now();
  setInHand(!problem);
  focusKeyboard();
}

function letGo() {
  const phone = openPhone();
  const isTakenAgain = () => inHand && phone === openPhone();
  if (inHand) gestures.finished().then(() => isTakenAgain() || ask("let_go", { phone }, { keepalive: true }));
  setInHand(false);
}

// On a touch screen this would cover the picture with the browser's own keyboard.
function focusKeyboard() {
  if (inHand && matchMedia("(pointer: fine)").matches) keyboard.focus({ preventScroll: true });
}

// A key that is held down repeats no faster than the phone takes it.
function send(gesture, { isRepeat } = {}) {
  if (!inHand || (isRepeat && !gestures.isIdle())) return;
  touchedAt = Date.now();
  say(byId("wall-refusal"));
  gestures.add(openPhone(), Object.assign(gesture, { landscape: large.naturalWidth > large.naturalHeight }));
}

function open(tile) {
  const small = tile.querySelector("img");
  Object.assign(dialog.dataset, { phone: tile.dataset.phone, digest: "" });
  for (const part of dialog.querySelectorAll("[data-part]")) part.textContent = "";
  byId("wall-name").textContent = tile.querySelector("[data-part=name]").textContent;
  large.hidden = small.hidden;
  if (!small.hidden) large.src = small.src;
  say(byId("wall-refusal"));
  byId("wall-scrcpy").hidden = !tile.dataset.scrcpyHost;
  byId("wall-scrcpy-host").textContent = tile.dataset.scrcpyHost;
  dialog.showModal();
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inView[isIntersecting ? "add" : "delete"](target);
});
for (const tile of document.querySelectorAll(".wall-tile")) {
  watcher.observe(tile);
  tile.addEventListener("click", () => open(tile));
}

onFinger(large, send, setup.longestDrag);
onWheel(large, send, { isActive: () => inHand, isIdle: gestures.isIdle });
onKeyboard(keyboard, send);
large.addEventListener("load", () => large.style.setProperty("--wall-ratio", large.naturalWidth / large.naturalHeight));
dialog.addEventListener("click", ({ target, detail }) => {
  const { key, does } = target.closest("button")?.dataset ?? {};
  if (key) send({ kind: "key", text: key });
  if (does === "wake" || does === "scrcpy") send({ kind: does });
  if (does === "take") take();
  if (detail && (key || does || target === large)) focusKeyboard();
});
dialog.addEventListener("close", letGo);
addEventListener("pagehide", () => {
  gestures.clear();
  if (inHand) ask("let_go", { phone: openPhone() }, { keepalive: true });
  setInHand(false);
});
setInterval(() => inHand && (Date.now() - touchedAt > IDLE_MS ? letGo() : ask("renew", { phone: openPhone() })), RENEW_MS);

const wanted = document.querySelector(`.wall-tile[data-phone="${setup.takeAtOnce}"]`);
if (wanted) {
  open(wanted);
  take();
}

await pause(100);
for (;;) {
  await look();
  await pause(dialog.open ? OPEN_MS : TILES_MS);
}
