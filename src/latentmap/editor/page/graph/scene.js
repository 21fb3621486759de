// Draws the latents and the edges. An item is {key, x, y, element} with either `latent` and its box, or `edge`.
import { byId, svg } from "../dom.js";
import { tracking } from "../renames.js";
import { state } from "../state.js";
import * as camera from "./camera.js";
import { bounds, boxOf, route } from "./geometry.js";

const CROWD = 40; // past this many edges they are drawn faintly, so that the names stand out

export let items = [];
let boxes = new Map();
let places = new Map(); // of the latents, as last drawn
let active = { names: {}, renamed: tracking() }; // the one item that Tab reaches

/** The same for an item, and for a selection of it. */
export const keyOf = ({ latent, edge }) => JSON.stringify(latent ?? edge);

export const itemAt = (element) => items.find((item) => item.element.contains(element));

export const itemFor = (names) => items.find((item) => item.key === keyOf(names));

export const describe = ({ kind, tail, head }) =>
  `${tail} ${kind === "cause" ? "causes" : "is confounded with"} ${head}`;

export function draw() {
  const { latents = [], causes = [], confounders = [], is_placed: isPlaced } = state.study ?? {};
  const hadFocus = byId("canvas").contains(document.activeElement);
  const before = places;
  places = new Map(latents.map(({ name, at }) => [name, String(at)]));
  boxes = new Map(latents.map((latent) => [latent.name, latentItem(boxOf(latent))]));
  const edges = Object.entries({ cause: causes, confounder: confounders }).flatMap(([kind, pairs]) =>
    pairs.map(([tail, head]) => edgeItem({ kind, tail, head })),
  );
  items = [...boxes.values(), ...edges];
  byId("latents").replaceChildren(...[...boxes.values()].map((item) => item.element));
  byId("edges").replaceChildren(...edges.map((item) => item.element));
  byId("canvas").classList.toggle("crowded", edges.length > CROWD);
  if (!items.length) return;
  const isSameGraph = latents.some(({ name }) => before.has(name));
  camera.follow(bounds(items), isSameGraph && newcomer(before), isPlaced && (isSameGraph || latents.length === 1));
  const item = itemFor(active.renamed(active.names)) ?? items[0];
  setActive(item);
  if (hadFocus) item.element.focus();
}

/** The last latent that is new since the places `before`, or else the only one that has moved. */
function newcomer(before) {
  const moved = [...places.keys()].filter((name) => places.get(name) !== before.get(name));
  return boxes.get(moved.length === 1 ? moved[0] : moved.findLast((name) => !before.has(name)));
}

/** Marks what is selected, and the cycle that an edge would have closed. */
export function mark() {
  const cycle = state.message?.problem?.cycle ?? [];
  const isOnCycle = ({ kind, tail, head }) =>
    kind === "cause" && cycle.some((name, n) => name === tail && cycle[n + 1] === head);
  for (const { key, element, latent, edge } of items) {
    element.setAttribute("aria-pressed", Boolean(state.selected) && key === keyOf(state.selected));
    element.classList.toggle("of-selected", Boolean(edge) && [edge.tail, edge.head].includes(state.selected?.latent));
    element.classList.toggle("on-cycle", edge ? isOnCycle(edge) : cycle.includes(latent));
  }
}

export function setActive({ latent, edge, key }) {
  active = { names: { latent, edge }, renamed: tracking() };
  for (const item of items) item.element.tabIndex = item.key === key ? 0 : -1;
}

/** Shows a latent at a point while it is dragged. */
export function showAt(item, { x, y }) {
  Object.assign(item, { x, y });
  item.element.setAttribute("transform", `translate(${x} ${y})`);
  items.filter(({ edge }) => edge?.tail === item.latent || edge?.head === item.latent).forEach(layOut);
}

/** Shows the edge that is being drawn from `latent` to a point, or with no latent, none. */
export function showDrawnEdge(latent, point) {
  const from = boxes.get(latent);
  byId("drawn-edge").setAttribute("d", from ? `M${from.x} ${from.y}L${point.x} ${point.y}` : "");
  byId("drawn-edge").setAttribute("class", state.tool);
}

function latentItem(box) {
  const { name, label, x, y, width, height } = box;
  const element = svg(
    "g",
    { class: "latent", role: "button", "aria-label": name, transform: `translate(${x} ${y})` },
    svg("title", {}, name),
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: height / 2.6 }),
    svg("text", {}, label),
  );
  return { ...box, key: keyOf({ latent: name }), latent: name, element };
}

function edgeItem(edge) {
  const attributes = { class: `edge ${edge.kind}`, role: "button", "aria-label": describe(edge) };
  const element = svg("g", attributes, svg("path", { class: "reach" }), svg("path", { class: "stroke" }));
  return layOut({ key: keyOf({ edge }), edge, element });
}

function layOut(item) {
  const { kind, tail, head } = item.edge;
  const { path, middle } = route(kind, boxes.get(tail), boxes.get(head), [...boxes.values()]);
  for (const line of item.element.children) line.setAttribute("d", path);
  return Object.assign(item, middle);
}
