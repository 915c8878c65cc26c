// One request at a time keeps the tiles in view fresh or, while a phone is open, only that phone.
import { asker, pause } from "../core/ask.js";
import { onGesture } from "./pointer.js";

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
const gestures = new Set();
let inHand = false;
let touchedAt = 0;
let sending = Promise.resolve();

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
  const reply = await ask("look", { tiles, large: dialog.open, gestures: [...gestures].slice(-100) });
  say(byId("wall-problem"), reply.problem);
  for (const view of views) {
    const tile = reply.tiles?.[view.dataset.phone];
    if (tile) show(view, tile);
    else view.classList.add("wall-stale");
  }
  for (const [id, problem] of Object.entries(reply.ended ?? {})) {
    gestures.delete(Number(id));
    if (problem) say(byId("wall-refusal"), problem);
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
  setInHand(!problem);
}

function letGo() {
  const phone = openPhone();
  if (inHand) sending.then(() => ask("let_go", { phone }, { keepalive: true }));
  setInHand(false);
}

// In order: two requests at once could overtake each other.
function send(gesture) {
  if (!inHand) return;
  const question = { phone: openPhone(), gesture: { ...gesture, landscape: large.naturalWidth > large.naturalHeight } };
  touchedAt = Date.now();
  sending = sending.then(async () => {
    const reply = await ask("touch", question);
    say(byId("wall-refusal"), reply.problem);
    if (reply.gesture) gestures.add(reply.gesture);
  });
}

function open(tile) {
  const small = tile.querySelector("img");
  Object.assign(dialog.dataset, { phone: tile.dataset.phone, digest: "" });
  for (const part of dialog.querySelectorAll("[data-part]")) part.textContent = "";
  byId("wall-name").textContent = tile.querySelector("[data-part=name]").textContent;
  large.hidden = small.hidden;
  if (!small.hidden) large.src = small.src;
  say(byId("wall-refusal"));
  gestures.clear();
  dialog.showModal();
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inView[isIntersecting ? "add" : "delete"](target);
});
for (const tile of document.querySelectorAll(".wall-tile")) {
  watcher.observe(tile);
  tile.addEventListener("click", () => open(tile));
}

onGesture(large, send);
large.addEventListener("load", () => large.classList.toggle("wall-wide", large.naturalWidth > large.naturalHeight));
dialog.addEventListener("click", ({ target }) => {
  const { key, does } = target.closest("button")?.dataset ?? {};
  if (key) send({ kind: "key", text: key });
  if (does === "wake") send({ kind: "wake" });
  if (does === "take") {
    touchedAt = Date.now();
    take();
  }
});
byId("wall-typing").addEventListener("submit", (event) => {
  event.preventDefault();
  send({ kind: "text", text: event.target.elements.text.value });
  event.target.reset();
});
dialog.addEventListener("close", letGo);
addEventListener("pagehide", letGo);
setInterval(() => inHand && (Date.now() - touchedAt > IDLE_MS ? letGo() : take()), RENEW_MS);

await pause(100);
for (;;) {
  await look();
  await pause(dialog.open ? OPEN_MS : TILES_MS);
}
