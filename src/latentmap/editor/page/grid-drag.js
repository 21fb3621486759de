// Dragging within a grid, from a cell or a head to a column.
import { DRAG_PIXELS } from "./dom.js";

const EDGE_PIXELS = 24; // within these of its sides, the grid scrolls under a drag
const SCROLL_PIXELS = 8; // a frame

/** `pickUp(row, column)` says whether there is something to drag. `over` and `drop` get a column, or null outside. */
export function allowDragging(grid, { pickUp, over, drop }) {
  const { element } = grid;
  let press = null;
  let wasDrag = false;

  const columnUnder = ({ clientX, clientY }) => grid.placeOf(document.elementFromPoint(clientX, clientY))?.[1] ?? null;

  function scrollAtEdges() {
    if (!press?.isDrag) return;
    const { left, right } = element.getBoundingClientRect();
    const { clientX } = press.last;
    const direction = (clientX > right - EDGE_PIXELS) - (clientX < left + grid.headWidth && press.hasLeftHeads);
    element.scrollLeft += SCROLL_PIXELS * direction;
    press.hasLeftHeads ||= clientX > left + grid.headWidth;
    over(columnUnder(press.last));
    requestAnimationFrame(scrollAtEdges);
  }

  function end(column) {
    wasDrag = Boolean(press?.isDrag);
    press = null;
    if (wasDrag) drop(column);
  }

  element.addEventListener("pointerdown", (event) => {
    const place = event.button === 0 && grid.placeOf(event.target);
    press = place && { place, first: event, isDrag: false, hasLeftHeads: false };
  });
  element.addEventListener("pointermove", (event) => {
    if (!press || !event.buttons) return;
    press.last = event;
    const distance = Math.hypot(event.clientX - press.first.clientX, event.clientY - press.first.clientY);
    if (press.isDrag || distance <= DRAG_PIXELS || !pickUp(...press.place)) return;
    press.isDrag = true;
    element.setPointerCapture(event.pointerId);
    scrollAtEdges();
  });
  element.addEventListener("pointerup", (event) => end(columnUnder(event)));
  element.addEventListener("pointercancel", () => end(null));
  element.addEventListener("click", (event) => wasDrag && event.stopImmediatePropagation(), { capture: true });
}
