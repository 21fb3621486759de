// Clicks, drags and the wheel on the graph.
import { byId } from "../dom.js";
import { state, update } from "../state.js";
import { addLatent, beginRenaming, change, choose, connect } from "./actions.js";
import * as camera from "./camera.js";
import { UNIT } from "./geometry.js";
import * as scene from "./scene.js";

const DRAG_PIXELS = 4; // less is a click by an unsteady hand
const WHEEL_PIXELS_A_DOUBLING = 300;

const canvas = byId("canvas");
let press = null;

const itemUnder = ({ clientX, clientY }) => scene.itemAt(document.elementFromPoint(clientX, clientY));

canvas.onpointerdown = (event) => {
  if (event.button !== 0) return;
  const item = itemUnder(event);
  const point = camera.pointAt(event);
  const grip = item && { x: item.x - point.x, y: item.y - point.y };
  press = { item, grip, first: event, last: event, isDrag: false };
  if (item) scene.setActive(item);
  canvas.setPointerCapture(event.pointerId);
};

canvas.onpointermove = (event) => {
  const point = camera.pointAt(event);
  if (!press) return scene.showDrawnEdge(state.tool !== "select" && state.selected?.latent, point);
  const { item, grip, first, last } = press;
  press.isDrag ||= Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) > DRAG_PIXELS;
  if (!press.isDrag) return;
  press.last = event;
  if (!item?.latent) camera.pan(event.clientX - last.clientX, event.clientY - last.clientY);
  else if (state.tool === "select") scene.showAt(item, { x: point.x + grip.x, y: point.y + grip.y });
  else scene.showDrawnEdge(item.latent, point);
};

canvas.onpointerup = async (event) => {
  if (!press) return;
  const { item, isDrag } = press;
  press = null;
  scene.showDrawnEdge(null);
  if (!isDrag) return item ? choose(item) : update({ selected: null });
  if (!item?.latent) return;
  if (state.tool !== "select") return connect(item.latent, itemUnder(event)?.latent ?? item.latent);
  const isDone = await change("move_latent", { latent: item.latent, to: [item.x / UNIT, item.y / UNIT] });
  if (!isDone) scene.draw();
};

canvas.onpointercancel = () => {
  press = null;
  scene.draw();
};

canvas.onpointerleave = () => scene.showDrawnEdge(null);

canvas.ondblclick = (event) => {
  const item = itemUnder(event);
  if (!item) addLatent(camera.pointAt(event));
  else if (item.latent && state.tool === "select") beginRenaming(item.latent);
};

canvas.onwheel = (event) => {
  event.preventDefault();
  const isPinch = event.ctrlKey || event.metaKey;
  if (isPinch) camera.zoom(2 ** (-event.deltaY / WHEEL_PIXELS_A_DOUBLING), camera.pointAt(event));
  else camera.pan(-event.deltaX, -event.deltaY);
};
