// The shapes of latents and edges. A box is {x, y, width, height} about its centre, in pixels at full size.
import { textWidth } from "../dom.js";

export const UNIT = 100; // pixels to one unit of the study's positions

const NAME_PIXELS = 13;
const SHOWN = { first: 12, last: 7 }; // letters of a long name, which often differs from others at its end
const HEIGHT = 30;
const PADDING = 13;
const GAP = 3; // between a box and the tip of an arrow
const CLEARANCE = 7; // between an edge and a box that it passes
const MOST_SAMPLES = 40; // of a curve, to see what it passes through
const CAUSE_BENDS = [0, 25, -25, 50, -50, 90, -90, 130, -130];
const CONFOUNDER_BENDS = [70, -70, 110, -110, 150, -150]; // never straight, so that a cause can lie beside it

export function boxOf({ name, at: [x, y], size }) {
  const letters = [...name];
  const isLong = letters.length > SHOWN.first + 1 + SHOWN.last;
  const shortened = isLong ? [...letters.slice(0, SHOWN.first), "…", ...letters.slice(-SHOWN.last)].join("") : name;
  const label = size > 1 ? `${shortened} (${size})` : shortened;
  return { name, label, x: x * UNIT, y: y * UNIT, width: textWidth(label, NAME_PIXELS) + 2 * PADDING, height: HEIGHT };
}

/** The least bent curve from `tail` to `head` that passes through as few of `boxes` as it can: {path, middle}. */
export function route(kind, tail, head, boxes) {
  const others = boxes.filter((box) => box !== tail && box !== head);
  let best = { crossings: Infinity };
  for (const bend of kind === "cause" ? CAUSE_BENDS : CONFOUNDER_BENDS) {
    const control = controlPoint(tail, head, bend);
    const points = along(tail, control, head);
    const crossings = others.filter((box) => points.some((point) => isInside(point, box))).length;
    if (crossings < best.crossings) best = { crossings, control, middle: pointOn(tail, control, head, 0.5) };
    if (!crossings) break;
  }
  const [start, end] = [border(tail, best.control), border(head, best.control)];
  return { path: `M${start.x} ${start.y}Q${best.control.x} ${best.control.y} ${end.x} ${end.y}`, middle: best.middle };
}

/** The smallest box around `boxes`. */
export function bounds(boxes) {
  const extent = (middle, size) => {
    const ends = boxes.flatMap((box) => [-1, 1].map((side) => box[middle] + (side * (box[size] ?? 0)) / 2));
    const [least, most] = [ends.reduce((a, b) => Math.min(a, b)), ends.reduce((a, b) => Math.max(a, b))];
    return { [middle]: (least + most) / 2, [size]: most - least };
  };
  return { ...extent("x", "width"), ...extent("y", "height") };
}

/** Of `places`, the nearest to `from` that lies in the direction [right, down]. Being off to a side counts double. */
export function nearestTowards(from, [right, down], places) {
  let best = { distance: Infinity };
  for (const place of places) {
    const [x, y] = [place.x - from.x, place.y - from.y];
    const ahead = x * right + y * down;
    const distance = ahead + 2 * Math.abs(x * down - y * right);
    if (ahead > 0 && distance < best.distance) best = { distance, place };
  }
  return best.place;
}

function controlPoint(a, b, bend) {
  const length = Math.hypot(b.x - a.x, b.y - a.y) || 1;
  return { x: (a.x + b.x) / 2 + (bend * (b.y - a.y)) / length, y: (a.y + b.y) / 2 - (bend * (b.x - a.x)) / length };
}

function along(a, control, b) {
  const steps = Math.min(Math.ceil(Math.hypot(b.x - a.x, b.y - a.y) / HEIGHT) + 2, MOST_SAMPLES);
  return Array.from({ length: steps + 1 }, (_, step) => pointOn(a, control, b, step / steps));
}

function pointOn(a, control, b, t) {
  const at = (axis) => (1 - t) ** 2 * a[axis] + 2 * t * (1 - t) * control[axis] + t ** 2 * b[axis];
  return { x: at("x"), y: at("y") };
}

function isInside({ x, y }, box) {
  return Math.abs(x - box.x) < box.width / 2 + CLEARANCE && Math.abs(y - box.y) < box.height / 2 + CLEARANCE;
}

/** Where the line from the centre of `box` to `target` leaves it. */
function border(box, target) {
  const [x, y] = [target.x - box.x, target.y - box.y];
  const share = Math.min((box.width / 2 + GAP) / Math.abs(x), (box.height / 2 + GAP) / Math.abs(y), 1);
  return { x: box.x + x * share, y: box.y + y * share };
}
