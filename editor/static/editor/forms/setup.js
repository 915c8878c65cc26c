// Read the data that the server gave the page: see editor/forms/page.py.
export const setup = JSON.parse(document.getElementById("editor-setup").textContent);

export const say = (word, values = {}) => setup.words[word].replace(/\{(\w+)\}/g, (_, name) => values[name]);

export const typeOf = (name) => (Object.hasOwn(setup.types, name) ? setup.types[name] : undefined);
export const isMapping = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
export const asList = (value) => (value == null ? [] : Array.isArray(value) ? value : [value]);
// A file that has errors arrives with every value as the text that was typed.
export const isOn = (value) => /^(true|yes|on|1|y|t)$/i.test(String(value));
