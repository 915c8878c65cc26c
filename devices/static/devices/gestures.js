// Sends gestures one at a time, each after the phone has done the last. None is sent twice, and a failure drops the rest.
import { pause } from "../core/ask.js";

const POLL_MS = 40;
// A touch that has waited longer would land on a screen that its sender has not seen.
const STALE_MS = 5000;

const newKey = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

export function gestureQueue(ask, report, setup) {
  const waiting = [];
  let working = null;

  async function perform({ phone, gesture, at }) {
    if ((gesture.start || gesture.path) && Date.now() - at > STALE_MS) return setup.tooSlow;
    const sent = await (gesture.kind === "scrcpy" ? ask("open_scrcpy", { phone }) : ask("touch", { phone, gesture, key: newKey() }));
    let reply = sent;
    while (!reply.problem && !reply.ended) {
      await pause(POLL_MS);
      reply = await ask("follow", { gesture: sent.gesture, path: gesture.path, lifted: gesture.lifted });
    }
    return reply.problem;
  }

  async function work() {
    while (waiting.length) {
      const problem = await perform(waiting.shift());
      if (!problem) continue;
      waiting.length = 0;
      report(problem);
    }
    working = null;
  }

  return {
    add(phone, gesture) {
      const last = waiting.at(-1);
      const continues = last?.phone === phone && last.gesture.kind === "text" && gesture.kind === "text";
      if (continues && last.gesture.text.length + gesture.text.length <= setup.longestText) last.gesture.text += gesture.text;
      else waiting.push({ phone, gesture, at: Date.now() });
      working ??= work();
    },
    clear: () => (waiting.length = 0),
    isIdle: () => !working,
    finished: async () => working,
  };
}
