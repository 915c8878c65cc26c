// Draw the form of the selected step.
import { checkbox, control, group, labelled, menuOf } from "./controls.js";
import { byId, fill, h, icon } from "./dom.js";
import { canCommit, toggleCommit } from "./edits.js";
import { shapeForm, strays, keyWidget } from "./forms.js";
import { shapeOf } from "./nodes.js";
import { isMapping, isOn, say, setup } from "./setup.js";
import { ancestors, store } from "./store.js";
import { focusTree } from "./tree.js";
import { showAtFields, validation } from "./validation.js";

const panel = byId("editor-step");
let lastText = null;
let shownId = null;

const isInVisit = (place) => [...ancestors(place)].some(({ node }) => node.type === "for_each_account");

// A field for each parameter of the action that is called.
function callArguments({ settings }) {
  const parameters = setup.actions.find(({ name }) => name === settings.action)?.parameters ?? {};
  return (field, value, set, path) => {
    const given = isMapping(value) ? value : {};
    const changed = (source) => set(Object.keys(given).length ? given : undefined, source);
    const fields = Object.entries(parameters).map(([key, preset]) => ({ key, label: key, default: preset, required: preset === null, long: true }));
    const inputs = [...fields, ...strays(fields, given)].map((one) => keyWidget(one, given, changed, path));
    return inputs.length ? group(field, inputs) : h("div", { hidden: true });
  };
}

// The inspector fills the menu from its phone.
function app(field, value, set) {
  const input = control(field, value, set);
  const choose = ({ target }) => {
    input.value = target.value;
    target.value = "";
    input.dispatchEvent(new Event("input"));
  };
  const element = labelled(field, input);
  element.append(h("select", { "data-apps": true, hidden: true, "aria-label": say("phoneApps"), onchange: choose }));
  return element;
}

// What a step's class can't say: the names that this site has, and what depends on the steps around it.
function fieldsOf(place) {
  const { node } = place;
  const chooseAction = (field, value, set) =>
    labelled(field, control(field, value, (name, source) => {
      delete node.settings.with;
      set(name, source);
      render("action");
    }));
  const commit = (field, value) =>
    labelled(field, checkbox(isOn(value), () => {
      toggleCommit(store.selected);
      panel.querySelector("[data-field=commit] input")?.focus();
    }));
  const special = {
    "call.action": { ...menuOf(setup.actions.map(({ name }) => name)), widget: chooseAction },
    "call.with": { widget: callArguments(node) },
    "for_each_item.list": menuOf(setup.workLists),
    "once.identity": isInVisit(place) && node.settings.identity == null && { unset: say("identityAccount"), help: "", common: false },
    [`${node.type}.package`]: shapeOf(node).fields.some(({ key, group }) => key === "package" && !group) && { widget: app },
    [`${node.type}.commit`]: { common: true, widget: commit },
  };
  return shapeOf(node)
    .fields.filter(({ key }) => key !== "commit" || "commit" in node.settings || canCommit(place))
    .map((field) => ({ ...field, ...special[`${node.type}.${field.key}`] }))
    .sort((a, b) => (a.key === "commit") - (b.key === "commit"));
}

function variablesAt(place) {
  const around = [...ancestors(place)];
  const names = [isInVisit(place) && "account", ...Object.keys(store.root.settings.parameters ?? {})];
  for (const earlier of store.places.values()) {
    if (earlier === place) break;
    const shape = shapeOf(earlier.node);
    if (!shape || (shape.repeats && !around.includes(earlier))) continue;
    const naming = shape.fields.filter(({ key }) => key === "as" || key.endsWith("_as"));
    names.unshift(...naming.map((field) => earlier.node.settings[field.key] ?? field.default));
  }
  return [...new Set([...names.filter(Boolean), ...setup.variables])];
}

function variableMenu(place) {
  const insert = (name) => {
    const input = panel.contains(lastText) ? lastText : panel.querySelector("textarea, input[type=text]");
    if (!input) return;
    input.setRangeText(`\${${name}}`, input.selectionStart, input.selectionEnd, "end");
    input.dispatchEvent(new Event("input"));
    input.focus();
  };
  const buttons = variablesAt(place).map((name) => h("button.ed-chip.ac-code", { type: "button", onclick: () => insert(name) }, name));
  return group({ label: say("variables") }, h("div.ed-ticks", {}, buttons));
}

function render(focusKey) {
  const place = store.selected;
  if (!place) return fill(panel, h("p.ac-empty", {}, say("nothingSelected")));
  const { node } = place;
  const shape = shapeOf(node);
  const changed = (source) => store.changed({ source });
  const form = shape
    ? [shapeForm({ fields: fieldsOf(place) }, node.settings, changed, [], { titled: true }), setup.editable && variableMenu(place)]
    : h("p.ac-code", {}, JSON.stringify(node.raw));
  fill(
    panel,
    h("h2", {}, icon(shape?.icon ?? "help"), `${place.path} ${shape?.title ?? say("unknownStep")}`),
    h("fieldset.ed-form", { disabled: !setup.editable, "data-field": "" }, form),
    shape && h("a.ac-help", { href: `${setup.stepsHelp}#${node.type}`, target: "help" }, icon("help"), say("help")),
  );
  if (shownId !== node.id) panel.scrollTop = 0;
  shownId = node.id;
  showErrors();
  if (focusKey) panel.querySelector(`[data-field=${focusKey}] select`).focus();
}

const showErrors = () => store.selected && showAtFields(panel, validation.of(store.selected.node.id));

export function startStepForm() {
  panel.addEventListener("focusin", ({ target }) => target.matches("textarea, input[type=text]") && (lastText = target));
  panel.addEventListener("keydown", ({ key, isComposing }) => key === "Escape" && !isComposing && focusTree());
  store.on("selection", () => render());
  store.on("validation", showErrors);
  render();
}
