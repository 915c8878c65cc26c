// Draw the name and the Settings tab: everything of a job or an action but its steps.
import { control, group, labelled, menuOf, select, ticks } from "./controls.js";
import { byId, fill, h } from "./dom.js";
import { fieldsOf, keyWidget, strays } from "./forms.js";
import { asList, isMapping, isOn, say, setup } from "./setup.js";
import { store } from "./store.js";
import { showAtFields, validation } from "./validation.js";

const [panel, nameBox] = [byId("editor-settings"), byId("editor-name")];
const times = h("div.ed-outlook");
const phones = h("div.ed-outlook");

function schedule(field, value, set, path) {
  const mapping = isMapping(value) ? value : {};
  const { until_done: untilDone, calendar, except, also, daily, weekly, after, ...others } = fieldsOf("Schedule");
  const kinds = Object.values({ daily, weekly, ...others, after: { ...after, ...menuOf(setup.jobs) } });
  const starts = { daily: ["09:00"], weekly: { days: ["mon"], at: "09:00" }, every: "1h" };
  const changed = (source) => set(Object.keys(mapping).length ? mapping : undefined, source);
  const inner = h("div.ed-form");
  const show = (...shown) => fill(inner, shown.map((kind) => kind && keyWidget({ ...kind, nullable: false }, mapping, changed, path)));
  const choose = (kind, source) => {
    kinds.forEach(({ key }) => delete mapping[key]);
    if (starts[kind?.key]) mapping[kind.key] = structuredClone(starts[kind.key]);
    show(kind);
    changed(source);
  };
  const given = kinds.filter(({ key }) => mapping[key] != null);
  const chooser = select([[null, say("byHand")], ...kinds.map((kind) => [kind, kind.label])], given[0] ?? null, choose);
  const rest = [{ ...calendar, kind: "choice", choices: setup.calendars }, except, also, untilDone, ...strays(setup.shapes.Schedule.fields, mapping)].map((one) => keyWidget(one, mapping, changed, path));
  return group(field, labelled({ label: say("starts") }, chooser), show(...given), times, rest);
}

function target(field, value, set, path) {
  const some = isMapping(value) && !isOn(value.all);
  const mapping = some ? value : {};
  const lists = ["groups", "devices"].map((key) => {
    const widget = (one, chosen, tick) => ticks(one, setup[key].map((name) => [name, name]), asList(chosen), tick);
    const offered = setup[key].length > 0 || key in mapping;
    return offered && keyWidget({ ...fieldsOf("Target")[key], widget }, mapping, (source) => set(mapping, source), path);
  });
  const inner = h("div.ed-form", { hidden: !some }, lists);
  const chooser = select([[false, say("allPhones")], [true, say("chosenPhones")]], some, (chosen, source) => {
    inner.hidden = !chosen;
    set(chosen ? mapping : { all: true }, source);
  });
  return group(field, labelled({ label: say("runsOn") }, chooser), inner, phones);
}

const accounts = (field, value, set) => group(field, h("div.ac-field", {}, Object.assign(control(menuOf(setup.accountLists), value, set), { ariaLabel: field.label })));

function roster(field, value, set) {
  if (isMapping(value) && "stored" in value) return group({ label: field.label }, h("p", {}, say("storedRoster")));
  // An account that stays keeps its other columns.
  const rows = new Map(asList(value).map((row) => [String(row?.identity ?? row), row]));
  const input = control({ long: true }, [...rows.keys()].join("\n"), (text, source) => {
    const lines = (text ?? "").split("\n").map((line) => line.trim()).filter(Boolean);
    set(lines.length ? lines.map((line) => rows.get(line) ?? line) : undefined, source);
  });
  input.ariaLabel = field.label;
  return group(field, h("div.ac-field", {}, input));
}

const WIDGETS = setup.kind === "job" ? { schedule, target, accounts, roster } : {};

function render() {
  const { settings } = store.root;
  const one = (field) => keyWidget({ widget: WIDGETS[field.key], ...field }, settings, (source) => store.changed({ source }), []);
  const [name, ...fields] = [...setup.root.fields, ...strays(setup.root.fields, settings)];
  const widgets = fields.map(one);
  const isCard = (element) => element.matches("fieldset");
  const cards = [...widgets.filter(isCard), group({ label: say("general") }, widgets.filter((element) => !isCard(element)))];
  fill(nameBox, one(name));
  fill(panel, h("fieldset.ed-cards", { disabled: !setup.editable, "data-field": "" }, cards.map((card) => h("div.ac-card", {}, card))));
  showValidation();
}

function showValidation() {
  const { times: next = [], phones: matching } = validation.reply;
  fill(times, next.length > 0 && [h("b", {}, say("nextTimes")), h("ol", {}, next.map((time) => h("li", {}, time)))]);
  fill(phones, matching && [
    h("b", {}, say("matching", matching)),
    h("p", {}, matching.names.join(", "), matching.count > matching.names.length && "…"),
  ]);
  const remarks = validation.of(0);
  const ofSettings = remarks.filter(({ path }) => path[0] !== "name" && !(path[0] in store.root.branches));
  showAtFields(nameBox, remarks.filter(({ path }) => path[0] === "name"));
  showAtFields(panel, ofSettings);
  byId("tab-settings").classList.toggle("ed-flagged", ofSettings.length > 0);
}

export function startSettings() {
  let shown = store.root;
  store.on("change", () => {
    if (shown !== store.root) render();
    shown = store.root;
  });
  store.on("validation", showValidation);
  render();
}
