// Forms from the server's description of a shape. A widget takes (field, value, set, path), and keeps its own rows, so
// that one which is still empty is on the page and not in the file. `path` lets an error find its field.
import { checkbox, control, group, labelled, select, ticks } from "./controls.js";
import { fill, focusFirst, h, icon, iconButton } from "./dom.js";
import { asList, isMapping, say, setup } from "./setup.js";

const GROUPS = {
  selector: { label: "whichElement", first: ["id", "text"] },
  condition: { label: "condition", first: [] },
};

const addButton = (label, onclick, name) =>
  h("button.ed-add", { type: "button", onclick, "aria-label": name && say("addNamed", { name }) }, icon("add"), label);

const removeButton = (name, onclick) => iconButton("close", say("remove", { name }), onclick);

export const fieldsOf = (shape) => Object.fromEntries(setup.shapes[shape].fields.map((field) => [field.key, field]));

const orUnset = (value) => (Object.keys(value).length ? value : undefined);

export function widget(field, value, set, path) {
  const element = pick(field, value)(field, value, set, path);
  element.dataset.field = path.join("/");
  return element;
}

function pick(field, value) {
  if (field.widget) return field.widget;
  if (field.kind === "list") {
    if (field.item.shape === "IdentityPart") return identity;
    return { choice: choices, shape: shapes }[field.item.kind] ?? values;
  }
  const fits = value == null || isMapping(value);
  if (field.shape === "Dedup") return period;
  if (field.kind === "map" && fits) return pairs;
  if (field.kind === "shape" && (fits || setup.shapes[field.shape].shorthand)) return nested;
  return field.kind === "picture" ? picture : plain;
}

const plain = (field, value, set) => labelled(field, control(field, value, set));

const choices = (field, value, set) => ticks(field, field.item.choices, asList(value), set);

// The widget of one key of `mapping`, which it changes in place.
export function keyWidget(field, mapping, changed, path) {
  const set = (value, source) => {
    if (value === undefined) delete mapping[field.key];
    else mapping[field.key] = value;
    changed(source);
  };
  return widget(field, mapping[field.key], set, [...path, field.key]);
}

export function shapeForm({ fields }, mapping, changed, path, { titled = false } = {}) {
  const one = (field) => keyWidget(field, mapping, changed, path);
  const groups = Object.entries(GROUPS).map(([name, { label, first }]) => {
    const members = fields.filter((field) => field.group === name);
    const form = members.length > 0 && rules(members, first, mapping, changed, path);
    return form && titled ? group({ label: say(label) }, form) : form;
  });
  const own = fields.filter((field) => !field.group);
  const rare = own.filter((field) => !field.common && !(field.key in mapping));
  return [
    groups,
    own.filter((field) => !rare.includes(field)).map(one),
    strays(fields, mapping).map(one),
    rare.length > 0 && h("details", {}, h("summary", {}, say("more")), h("div.ed-form", {}, rare.map(one))),
  ];
}

// Keys that the shape does not have are shown too, so that they can be taken out.
export function strays(fields, mapping) {
  const stray = (field, value, set) => {
    const drop = ({ target }) => {
      element.remove();
      set(undefined, target);
    };
    const element = labelled(field, control(field, value, set), removeButton(field.label, drop));
    return element;
  };
  const unknown = Object.keys(mapping).filter((key) => !fields.some((field) => field.key === key));
  return unknown.map((key) => ({ key, label: key, widget: stray }));
}

// A selector or a condition has some twenty keys, of which a step uses one or two. The others wait in a menu.
function rules(fields, first, mapping, changed, path) {
  const shown = fields.filter(({ key }) => first.includes(key) || key in mapping);
  const list = h("div.ed-form", {}, shown.map((field) => keyWidget(field, mapping, changed, path)));
  const offer = (field) => {
    const add = ({ target }) => {
      list.append(keyWidget({ ...field, wanted: true }, mapping, changed, path));
      target.remove();
      menu.open = false;
      focusFirst(list.lastChild);
    };
    return h("button.ed-chip", { type: "button", title: field.help, onclick: add }, field.label);
  };
  const offers = fields.filter((field) => !shown.includes(field)).map(offer);
  const menu = h("details", { open: !shown.length }, h("summary", {}, say("addRule")), h("div.ed-ticks", {}, offers));
  return h("div.ed-form", {}, list, menu);
}

function spelledOut(shape, value) {
  return isMapping(value) ? value : value == null ? {} : { [shape.shorthand ?? "value"]: value };
}

// A group whose legend is a tick box. `open` gives its contents, and `empty` is its value when it is first ticked.
function optional(field, value, set, empty, open) {
  const inner = h("div.ed-form", {}, value != null && open(value));
  const box = checkbox(value != null, (on, source) => {
    const fresh = on ? structuredClone(empty) : undefined;
    fill(inner, on && open(fresh));
    set(fresh, source);
  });
  return h("fieldset.ed-group.ed-optional", {}, h("legend", {}, labelled(field, box)), inner);
}

function nested(field, value, set, path) {
  const shape = setup.shapes[field.shape];
  const form = (given, keep = (mapping) => mapping) => {
    const mapping = spelledOut(shape, given);
    return shapeForm(shape, mapping, (source) => set(keep(mapping), source), path);
  };
  if (field.nullable) return optional(field, value ?? (field.wanted ? {} : value), set, {}, form);
  return group(field, form(value, orUnset));
}

// A job's period, or a block's own. `reset` is written only if somebody chose it: beside a cooldown, both would hold.
function period(field, value, set, path) {
  const { reset, hours, ...others } = fieldsOf("Dedup");
  const form = (given) => {
    const mapping = spelledOut(setup.shapes.Dedup, given);
    const inner = h("div.ed-form");
    const changed = (source) => set(field.nullable ? mapping : orUnset(mapping), source);
    const show = () => fill(inner, (mapping.reset === "hours" || "hours" in mapping) && keyWidget({ ...hours, required: true }, mapping, changed, path));
    const choose = (source) => {
      delete mapping.hours;
      show();
      changed(source);
    };
    const rest = [...Object.values(others), ...strays(setup.shapes.Dedup.fields, mapping)];
    const unset = say(field.nullable ? "periodOfJob" : "periodUnset");
    return [keyWidget({ ...reset, default: null, unset }, mapping, choose, path), show(), rest.map((one) => keyWidget(one, mapping, changed, path))];
  };
  return field.nullable ? optional(field, value, set, {}, form) : group(field, form(value));
}

// Rows that can be added and removed. `draw(item, index, removeButton)` gives the row of an item.
function rowsOf(name, items, draw, changed) {
  const list = h("div.ed-form");
  const redraw = () =>
    fill(
      list,
      items.map((item, index) => {
        const drop = ({ target }) => {
          items.splice(index, 1);
          redraw();
          changed(target);
          list.parentElement.querySelector("input, textarea, select, button")?.focus();
        };
        return draw(item, index, removeButton(name, drop));
      }),
    );
  const add = (item, source) => {
    items.push(item);
    redraw();
    changed(source);
    focusFirst(list.lastChild);
  };
  return { list: redraw(), add };
}

function values(field, value, set) {
  const items = asList(value).map((given) => ({ value: given }));
  if (!items.length) items.push({});
  const changed = (source) => {
    const given = items.map((item) => item.value).filter((one) => one !== undefined);
    set(field.bare && given.length === 1 ? given[0] : orUnset(given), source);
  };
  const draw = (item, index, remove) => {
    const input = control(field.item, item.value, (typed, source) => {
      item.value = typed;
      changed(source);
    });
    const another = iconButton("add", say("alternative", { name: field.label }), ({ target }) => rows.add({}, target));
    if (index === 0) return labelled(field, input, another);
    input.ariaLabel = `${field.label} ${index + 1}`;
    return h("div.ac-field", {}, h("div.ed-line", {}, input, remove));
  };
  const rows = rowsOf(field.label, items, draw, changed);
  return h("div", {}, rows.list);
}

function shapes(field, value, set, path) {
  const shape = setup.shapes[field.item.shape];
  const items = asList(value).map((given) => spelledOut(shape, given));
  const changed = (source) => set(orUnset([...items]), source);
  const draw = (item, index, remove) =>
    h("div.ed-item", { "data-field": [...path, index].join("/") }, h("div.ed-form", {}, shapeForm(shape, item, changed, [...path, index])), remove);
  const rows = rowsOf(field.label, items, draw, changed);
  return group(field, rows.list, addButton(say("add"), ({ target }) => rows.add({}, target), field.label));
}

function pairs(field, value, set) {
  const items = Object.entries(value ?? {});
  const empty = field.item.nullable ? null : "";
  const changed = (source) => {
    const named = items.filter(([name, text]) => name || text);
    set(orUnset(Object.fromEntries(named.map(([name, text]) => [name ?? "", text ?? empty]))), source);
  };
  const draw = (pair, _index, remove) => {
    const cell = (at, label) => {
      const input = control(at ? field.item : {}, pair[at], (typed, source) => {
        pair[at] = typed;
        changed(source);
      });
      return Object.assign(input, { ariaLabel: label, placeholder: label });
    };
    return h("div.ac-field", {}, h("div.ed-line", {}, cell(0, say("name")), cell(1, say("value")), remove));
  };
  const rows = rowsOf(field.label, items, draw, changed);
  return group(field, rows.list, addButton(say("add"), ({ target }) => rows.add([], target), field.label));
}

// Who acts: the phone, or parts that are each a value or a text on the screen.
function identity(field, value, set, path) {
  const shape = setup.shapes.IdentityPart;
  const typed = shape.fields.filter(({ key }) => key === "value");
  const read = shape.fields.filter(({ key }) => !["value", "number", "ocr", "image", "similarity"].includes(key));
  const form = (given) => {
    const parts = /^(true|yes|on|phone)$/i.test(given) ? [] : asList(given).map((part) => spelledOut(shape, part));
    const items = parts.map((part) => ({ part, kind: "value" in part ? typed : read }));
    if (!items.length) items.push({ kind: null });
    const changed = (source) => {
      const chosen = items.filter(({ kind }) => kind).map(({ part }) => part);
      set(field.nullable ? chosen : orUnset(chosen), source);
    };
    const draw = (item, index, remove) => {
      const inner = h("div.ed-form");
      const show = () => fill(inner, item.kind && shapeForm({ fields: item.kind }, item.part, changed, [...path, index]));
      const kinds = [[null, field.unset ?? say("identityPhone")], [typed, say("identityValue")], [read, say("identityScreen")]];
      const choose = (kind, source) => {
        Object.assign(item, { kind, part: {} });
        show();
        changed(source);
      };
      const chooser = select(kinds.slice(index ? 1 : 0), item.kind, choose, { "aria-label": field.label });
      return h("div.ed-form", {}, h("div.ac-field", {}, h("div.ed-line", {}, chooser, index > 0 && remove)), show());
    };
    const rows = rowsOf(field.label, items, draw, changed);
    return [rows.list, addButton(say("addPart"), ({ target }) => rows.add({ kind: typed, part: {} }, target))];
  };
  return field.nullable ? optional(field, value, set, [], form) : group(field, form(value));
}

function picture(field, value, set) {
  const element = plain(field, value, set);
  if (/^data:image\//.test(value)) element.append(h("img.ed-picture", { src: value, alt: field.label }));
  return element;
}
