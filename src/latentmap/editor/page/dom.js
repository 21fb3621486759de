// Builds elements. Strings only ever become text nodes or attribute values, so a name cannot become markup.

export const DRAG_PIXELS = 4; // less is a click by an unsteady hand

export const byId = (id) => document.getElementById(id);

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces the children of `element`. Lists are flattened, and what is false or empty is left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

/** The names whose value is true, for a class attribute. */
export const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const clamped = (value, least, most) => Math.min(Math.max(value, least), most);

const ruler = document.createElement("canvas").getContext("2d");

export function textWidth(text, pixels) {
  ruler.font = `500 ${pixels}px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

/** The step, as [right, down], that an arrow key stands for. */
export const ARROW_STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  show(element, children);
  return element;
}
