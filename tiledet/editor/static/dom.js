// Builds elements. Strings become text nodes, so a user's ids and names are never read as markup.

export const byId = (id) => document.getElementById(id);

export function html(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

/** A dark stroke under each light one shows on any floor. */
export const stroked = (d) => ["shadow", "edges"].map((name) => svg("path", { class: name, d }));
