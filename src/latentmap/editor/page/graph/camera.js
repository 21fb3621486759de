// Which part of the graph is in view. It follows the graph until the user pans or zooms.
import { byId, clamped } from "../dom.js";

const MARGIN = 22;
const SCALES = { least: 0.05, legible: 0.6, natural: 1.15, most: 3 };

const canvas = byId("canvas");
const view = { x: 0, y: 0, scale: 1 };
let subject = { x: 0, y: 0, width: 0, height: 0 };
let isFollowing = true;

/** Takes note of the box around the graph, and keeps a `newcomer` in sight. With `holdStill`, it moves only if it must. */
export function follow(box, newcomer, holdStill) {
  subject = box;
  const isInSight = !newcomer || shows(newcomer);
  if (!overlaps(box) || (isFollowing && !(holdStill && isInSight))) frame(SCALES.legible);
  if (newcomer) bringIntoView(newcomer);
}

export function showAll() {
  frame(SCALES.least);
}

export function pan(right, down) {
  isFollowing = false;
  look({ x: view.x - right / view.scale, y: view.y - down / view.scale });
}

/** Keeps the point `about` where it is on the screen. */
export function zoom(factor, about = view) {
  isFollowing = false;
  const scale = clamped(view.scale * factor, SCALES.least, SCALES.most);
  const kept = view.scale / scale;
  look({ scale, x: about.x + (view.x - about.x) * kept, y: about.y + (view.y - about.y) * kept });
}

/** Moves the view no further than it takes. */
export function bringIntoView(box) {
  if (shows(box)) return;
  isFollowing = false;
  const nearest = (axis, side) => {
    const slack = Math.max((size()[side] - (box[side] ?? 0)) / 2 - (2 * MARGIN) / view.scale, 0);
    return clamped(view[axis], box[axis] - slack, box[axis] + slack);
  };
  look({ x: nearest("x", "width"), y: nearest("y", "height") });
}

/** Where in the graph a pointer event is. */
export function pointAt({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(canvas.getScreenCTM().inverse());
  return { x, y };
}

const size = () => ({ width: canvas.clientWidth / view.scale, height: canvas.clientHeight / view.scale });

function isWithin(box, side) {
  const { width, height } = size();
  const reach = (own, other = 0) => (own + side * other) / 2;
  return Math.abs(box.x - view.x) <= reach(width, box.width) && Math.abs(box.y - view.y) <= reach(height, box.height);
}

const shows = (box) => isWithin(box, -1);
const overlaps = (box) => isWithin(box, 1);

function frame(leastScale) {
  isFollowing = true;
  const fitting = Math.min(
    (canvas.clientWidth - 2 * MARGIN) / subject.width,
    (canvas.clientHeight - 2 * MARGIN) / subject.height,
  );
  look({ x: subject.x, y: subject.y, scale: clamped(fitting, leastScale, SCALES.natural) });
}

function look(changes) {
  Object.assign(view, changes);
  const { width, height } = size();
  canvas.setAttribute("viewBox", `${view.x - width / 2} ${view.y - height / 2} ${width} ${height}`);
}

new ResizeObserver(() => (isFollowing ? frame(SCALES.legible) : look({}))).observe(canvas.parentElement);
