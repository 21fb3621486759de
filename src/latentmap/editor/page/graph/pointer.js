// Clicks, drags and the wheel on the graph.
import { byId, DRAG_PIXELS } from "../dom.js";
import { isStrayClick } from "../double-clicks.js";
import { tracking } from "../renames.js";
import { state, update } from "../state.js";
import { addLatent, beginRenaming, change, choose, connect } from "./actions.js";
import * as camera from "./camera.js";
import { UNIT } from "./geometry.js";
import * as scene from "./scene.js";

const WHEEL_PIXELS_A_DOUBLING = 300;

const canvas = byId("canvas");
let press = null;
let lastPresses = [];

const itemUnder = ({ clientX, clientY }) => scene.itemAt(document.elementFromPoint(clientX, clientY));

/** The pressed item as it is drawn now. The press itself may have applied a new name, by leaving its field. */
const itemOf = ({ names, renamed }) => names && scene.itemFor(renamed(names));

function carriedTo({ grip }, event) {
  const { x, y } = camera.pointAt(event);
  return { x: x + grip.x, y: y + grip.y };
}

canvas.onpointerdown = (event) => {
  if (event.button !== 0) return;
  const item = itemUnder(event);
  const point = camera.pointAt(event);
  const grip = item && { x: item.x - point.x, y: item.y - point.y };
  const names = item && { latent: item.latent, edge: item.edge };
  press = { names, renamed: tracking(), grip, first: event, last: event, isDrag: false };
  lastPresses = [lastPresses.at(-1), press];
  if (item) scene.setActive(item);
  canvas.setPointerCapture(event.pointerId);
};

canvas.onpointermove = (event) => {
  const point = camera.pointAt(event);
  if (!press) return scene.showDrawnEdge(state.tool !== "select" && state.selected?.latent, point);
  const { first, last } = press;
  press.isDrag ||= Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) > DRAG_PIXELS;
  if (!press.isDrag) return;
  press.last = event;
  const item = itemOf(press);
  if (!item?.latent) camera.pan(event.clientX - last.clientX, event.clientY - last.clientY);
  else if (state.tool === "select") scene.showAt(item, carriedTo(press, event));
  else scene.showDrawnEdge(item.latent, point);
};

canvas.onpointerup = async (event) => {
  if (!press) return;
  const [ended, item] = [press, itemOf(press)];
  press = null;
  scene.showDrawnEdge(null);
  if (!ended.isDrag && isStrayClick()) return;
  if (!ended.isDrag) return item ? choose(item) : update({ selected: null });
  if (!item?.latent) return;
  if (state.tool !== "select") return connect(item.latent, itemUnder(event)?.latent ?? item.latent);
  const { x, y } = carriedTo(ended, event);
  const isDone = await change("move_latent", { latent: item.latent, to: [x / UNIT, y / UNIT] });
  if (!isDone) scene.draw();
};

canvas.onpointercancel = () => {
  press = null;
  scene.draw();
};

canvas.onpointerleave = () => scene.showDrawnEdge(null);

// It is about what the first click hit, which may have moved before the second.
canvas.ondblclick = (event) => {
  const first = lastPresses[0] ?? {};
  const item = itemOf(first);
  if (!first.names) addLatent(camera.pointAt(event));
  else if (item?.latent && state.tool === "select") beginRenaming(item.latent);
};

canvas.onwheel = (event) => {
  event.preventDefault();
  const isPinch = event.ctrlKey || event.metaKey;
  if (isPinch) camera.zoom(2 ** (-event.deltaY / WHEEL_PIXELS_A_DOUBLING), camera.pointAt(event));
  else camera.pan(-event.deltaX, -event.deltaY);
};
