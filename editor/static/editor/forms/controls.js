// Controls for one plain value. Each takes a field, its value, and `set(value, source)`, where undefined unsets it.
import { h, newId } from "./dom.js";
import { isOn, say } from "./setup.js";

function text(field, value, set, attributes = {}) {
  const shown = typeof value === "object" && value ? JSON.stringify(value) : String(value ?? "");
  // An <input> would drop the line breaks.
  const tall = field.long || shown.includes("\n");
  const placeholder = field.default ?? (field.required ? say("required") : null);
  const control = h(tall ? "textarea" : "input", {
    ...(tall ? { rows: 1 } : { type: "text" }),
    placeholder,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    "aria-required": field.required && "true",
    oninput: () => set(control.value === "" ? undefined : control.value, control),
    ...attributes,
  });
  control.value = shown;
  return control;
}

// The browser's own picker shows nothing for a value in another spelling, so such a value stays text.
const picker = (type, fits) => (field, value, set) => text(field, value, set, !value || fits.test(value) ? { type } : {});

export function select(choices, value, set, attributes = {}) {
  const all = choices.some(([choice]) => choice === value) ? choices : [...choices, [value, String(value ?? "")]];
  const options = all.map(([choice, label]) => h("option", { selected: choice === value }, label));
  return h("select", { ...attributes, onchange: ({ target }) => set(all[target.selectedIndex][0], target) }, options);
}

export function checkbox(checked, set) {
  return h("input", { type: "checkbox", checked, onchange: ({ target }) => set(target.checked, target) });
}

const CONTROLS = {
  number: (field, value, set) => text(field, value, set, { inputmode: "decimal" }),
  duration: (field, value, set) => text(field, value, set, { placeholder: field.default ?? say("durationHint") }),
  time: picker("time", /^\d\d:\d\d(:\d\d)?$/),
  moment: picker("datetime-local", /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?$/),
  json: (field, value, set) => text({ ...field, long: true }, value, set),
  choice(field, value, set) {
    const unset = field.default == null ? [[undefined, field.unset ?? ""]] : [];
    return select([...unset, ...field.choices], value ?? field.default ?? undefined, set);
  },
  switch(field, value, set) {
    if (field.default == null) {
      const choices = [[true, say("yes")], [false, say("no")]];
      return CONTROLS.choice({ choices }, value == null ? value : isOn(value), set);
    }
    return checkbox(isOn(value ?? field.default), (on, source) => set(on === field.default ? undefined : on, source));
  },
};

// What makes a field a menu of the site's own names.
export const menuOf = (names) => ({ kind: "choice", choices: names.map((name) => [name, name]) });

export const control = (field, value, set) => (CONTROLS[field.kind] ?? text)(field, value, set);

export function labelled({ label, help }, input, ...after) {
  input.id = newId();
  const hint = help && h("small.ac-small", { id: newId() }, help);
  if (hint) input.setAttribute("aria-describedby", hint.id);
  const caption = h("label", { for: input.id }, label);
  if (input.type === "checkbox") return h("div.ed-check", {}, input, caption, hint);
  return h("div.ac-field", {}, caption, h("div.ed-line", {}, input, after), hint);
}

export const group = ({ label, help }, ...inner) =>
  h("fieldset.ed-group", {}, h("legend", {}, label), help && h("small.ac-small", {}, help), inner);

export function ticks(field, choices, chosen, set) {
  const unknown = chosen.filter((value) => !choices.some(([choice]) => choice === value));
  const all = [...choices, ...unknown.map((value) => [value, String(value)])];
  const boxes = all.map(([choice]) =>
    checkbox(chosen.includes(choice), (_on, source) => {
      const ticked = all.filter((_, index) => boxes[index].checked).map(([value]) => value);
      set(ticked.length ? ticked : undefined, source);
    }),
  );
  return group(field, h("div.ed-ticks", {}, boxes.map((box, index) => labelled({ label: all[index][1] }, box))));
}
