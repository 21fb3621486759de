// The keys of the graph. It is one stop for Tab, and the arrows lead from item to item.
import { ARROW_STEPS, byId } from "../dom.js";
import { state, update } from "../state.js";
import { beginRenaming, change, choose, remove } from "./actions.js";
import * as camera from "./camera.js";
import { nearestTowards } from "./geometry.js";
import * as scene from "./scene.js";

const MOVE_UNITS = 0.2;
const TOOL_KEYS = { v: "select", c: "cause", u: "confounder" };

function goTo(item) {
  if (!item) return;
  scene.setActive(item);
  camera.bringIntoView(item);
  item.element.focus();
}

function nudge(item, step) {
  change("move_latent", (renamed) => {
    const { latent } = renamed({ latent: item.latent });
    const at = state.study.latents.find(({ name }) => name === latent)?.at ?? [0, 0];
    return { latent, to: at.map((coordinate, axis) => coordinate + MOVE_UNITS * step[axis]) };
  });
}

/** What the key does to the focused item, or undefined for a key that is not the graph's. */
function actionFor({ key, shiftKey }, item) {
  const step = ARROW_STEPS[key];
  const reachable = scene.items.filter(({ latent }) => latent || state.tool === "select");
  const inTurn = (offset) => reachable.at((reachable.indexOf(item) + offset) % reachable.length);
  if (step && shiftKey) return () => item.latent && nudge(item, step);
  if (step) return () => goTo(nearestTowards(item, step, reachable));
  if (TOOL_KEYS[key]) return () => update({ tool: TOOL_KEYS[key], selected: null });
  return {
    PageDown: () => goTo(inTurn(1)),
    PageUp: () => goTo(inTurn(-1)),
    Enter: () => choose(item),
    " ": () => choose(item),
    F2: () => item.latent && beginRenaming(item.latent),
    Delete: () => remove(item),
    Backspace: () => remove(item),
  }[key];
}

byId("graph").addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    byId("canvas").querySelector('[tabindex="0"]')?.focus();
    return update({ selected: null, tool: "select", message: null });
  }
  const item = scene.itemAt(event.target);
  const action = item && !event.ctrlKey && !event.metaKey && !event.altKey && actionFor(event, item);
  if (!action) return;
  event.preventDefault();
  action();
});
