export const byId = (id) => document.getElementById(id);

// Children are nodes or text, never markup. An attribute that is a function is a listener, as in {onclick}.
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const icon = (name) => h("span.material-symbols-outlined", { "aria-hidden": "true" }, name);

export const iconButton = (name, label, onclick) =>
  h("button.ed-icon", { type: "button", title: label, "aria-label": label, onclick }, icon(name));

export const focusFirst = (within) => within?.querySelector("input, textarea, select, summary")?.focus();

let ids = 0;
export const newId = () => `ed-${++ids}`;
