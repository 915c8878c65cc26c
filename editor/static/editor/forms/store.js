// Hold the job being edited, its selection, and its undo history.
import { toMapping, toRoot } from "./nodes.js";
import { setup } from "./setup.js";

const MOST_UNDOS = 100;

class Store extends EventTarget {
  root = toRoot(setup.data);
  // A step as {id}, or a list of steps as {id, branch}, with `heading` if it was chosen by its heading.
  selection = { id: 0, branch: "steps" };
  // By node id, in the order of the file: {node, path, parent, branch, siblings}.
  places = new Map();
  past = [];
  future = [];
  #now = this.#snapshot();
  #saved = this.text();
  #lastSource = null;

  constructor() {
    super();
    this.#index();
  }

  on(event, listener) {
    this.addEventListener(event, ({ detail }) => listener(detail));
  }

  tell(event, detail) {
    this.dispatchEvent(new CustomEvent(event, { detail }));
  }

  text() {
    return JSON.stringify(toMapping(this.root));
  }

  get unsaved() {
    return this.text() !== this.#saved;
  }

  markSaved(text) {
    this.#saved = text;
  }

  get selected() {
    return this.selection.branch ? undefined : this.places.get(this.selection.id);
  }

  node(id) {
    return id ? this.places.get(id)?.node : this.root;
  }

  // A path that goes on inside a called action leads to the call.
  at(path) {
    for (let parts = String(path).split("."); parts.length; parts.pop()) {
      const place = this.paths.get(parts.join("."));
      if (place) return place;
    }
  }

  select(selection) {
    this.selection = selection;
    this.tell("selection");
  }

  // Call it after changing `root`. `source` is the control that was typed in: its edits are undone together.
  changed({ source = null, select = this.selection } = {}) {
    const before = this.#now;
    this.#now = this.#snapshot();
    if (before.root === this.#now.root) return;
    if (!source || source !== this.#lastSource) {
      this.past = [...this.past.slice(1 - MOST_UNDOS), { root: before.root, selection: this.selection }];
    }
    this.future = [];
    this.#settle(source, select);
  }

  load(data, source) {
    const root = toRoot(data);
    if (!root) return false;
    if (JSON.stringify(toMapping(root)) === this.text()) return true;
    this.root = root;
    this.changed({ source });
    return true;
  }

  // A new root, so that the settings are drawn again.
  set(key, value) {
    this.root = { ...this.root, settings: { ...this.root.settings, [key]: value } };
    this.changed();
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.#snapshot());
    this.#now = from.pop();
    this.root = JSON.parse(this.#now.root);
    this.#settle(null, this.#now.selection);
  }

  #snapshot() {
    return { root: JSON.stringify(this.root), selection: this.selection };
  }

  #settle(source, selection) {
    const before = this.selection;
    this.#lastSource = source;
    this.#index();
    this.selection = this.node(selection.id) ? selection : { id: 0, branch: "steps" };
    this.tell("change", source);
    if (!source || before !== this.selection) this.tell("selection");
  }

  // Numbers the steps as the server does: those of `else` go on from those of `then`.
  #index() {
    this.places = new Map();
    this.paths = new Map();
    const visit = (owner, parent) => {
      let number = 0;
      for (const [branch, siblings] of Object.entries(owner.branches)) {
        for (const node of siblings) {
          const place = { node, path: `${parent ? `${parent.path}.` : ""}${++number}`, parent, branch, siblings };
          this.places.set(node.id, place);
          this.paths.set(place.path, place);
          visit(node, place);
        }
      }
    };
    visit(this.root, null);
  }
}

export const store = new Store();

export function* ancestors(place) {
  for (let outer = place?.parent; outer; outer = outer.parent) yield outer;
}
