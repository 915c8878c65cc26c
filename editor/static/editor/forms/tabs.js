import { byId } from "./dom.js";
import { isAhead, readText, writeText } from "./text.js";

const NAMES = ["steps", "settings", "yaml"];
let shown = null;
let turn = 0;

// Text that can't be read keeps its tab open, so that it is not lost.
export async function showTab(name) {
  const mine = ++turn;
  if (name === shown) return;
  if (name === "yaml" ? !isAhead() && !(await writeText()) : isAhead() && !(await readText())) return;
  if (mine !== turn) return;
  shown = name;
  for (const other of NAMES) {
    byId(`editor-${other}`).hidden = other !== name;
    Object.assign(byId(`tab-${other}`), { ariaSelected: String(other === name), tabIndex: other === name ? 0 : -1 });
  }
}

export function startTabs() {
  NAMES.forEach((name, index) => {
    byId(`tab-${name}`).addEventListener("click", () => showTab(name));
    byId(`tab-${name}`).addEventListener("keydown", ({ key }) => {
      const next = NAMES[index + { ArrowLeft: -1, ArrowRight: 1 }[key]];
      if (!next) return;
      byId(`tab-${next}`).focus();
      showTab(next);
    });
  });
  showTab("steps");
}
