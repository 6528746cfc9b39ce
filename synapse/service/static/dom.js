// Users' text only ever becomes text nodes and attribute values.

export const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function button(text, onclick, attributes = {}) {
  return Object.assign(element("button", { type: "button", ...attributes }, text), { onclick });
}

// Shows `node` with these children, or hides it if there are none.
export function show(node, ...children) {
  node.replaceChildren(...children.filter(Boolean));
  node.hidden = !node.hasChildNodes();
}

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
