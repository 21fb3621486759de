// What can be done to the graph, whether by pointer, by keyboard or by a button.
import { byId } from "../dom.js";
import { edit, unusedName } from "../editing.js";
import { Field } from "../fields.js";
import { state, update } from "../state.js";
import { UNIT } from "./geometry.js";

export const change = (kind, details) => edit("graph", kind, details);

export const selectedLatent = () => state.study?.latents.find(({ name }) => name === state.selected?.latent);

export const changeSelected = (kind, details = {}) => change(kind, { latent: state.selected.latent, ...details });

export const nameField = new Field(byId("latent-name"), (name) => changeSelected("rename_latent", { name }));

/** Adds a latent, at `point` if one is given, and asks for its name. */
export async function addLatent(point = null) {
  let name;
  const at = point && [point.x / UNIT, point.y / UNIT];
  const isDone = await change("add_latent", () => ({ name: (name = unusedName("V", state.study.latents)), at }));
  if (isDone) beginRenaming(name);
}

export function beginRenaming(latent) {
  update({ selected: { latent }, tool: "select" });
  nameField.focus();
}

/** With a drawing tool, the second latent that is chosen ends an edge. Anything else is selected. */
export function choose({ latent, edge }) {
  const tail = selectedLatent()?.name;
  if (state.tool === "select" || !tail || edge) update({ selected: { latent, edge }, message: null });
  else connect(tail, latent);
}

export function connect(tail, head) {
  update({ selected: null });
  if (tail !== head) change("add_edge", { kind: state.tool, tail, head });
}

export function remove({ latent, edge }) {
  update({ selected: null });
  return edge ? change("delete_edge", edge) : change("delete_latent", { latent });
}
