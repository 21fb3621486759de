// Merging two latents and moving a condition: something is picked up, and put down on a column of the design.
import { edit } from "../editing.js";
import { state, update } from "../state.js";

/** Picks up a `latent`, or with a `dataset`, that dataset's intervention on it. Says whether there was one. */
export function pickUp(latent, dataset = null) {
  const isThere = dataset ? dataset.changes.some((change) => change.latent === latent && change.kind !== "shift") : latent;
  if (isThere) update({ carried: { latent, dataset: dataset?.name, onto: null }, message: null });
  return Boolean(isThere);
}

export function holdOver(onto = null) {
  if (state.carried && state.carried.onto !== onto) update({ carried: { ...state.carried, onto } });
}

/** Without a latent to put it `onto`, nothing changes. */
export function putDown(onto = null) {
  const { latent, dataset } = state.carried ?? {};
  update({ carried: null });
  if (!latent || !onto || onto === latent) return;
  if (dataset) edit("design", "move_condition", { dataset, latent, onto });
  else edit("design", "merge_latents", { latent, into: onto });
}

export function carryingHint() {
  const { latent, dataset, onto } = state.carried;
  const target = onto && onto !== latent ? onto : "which column?";
  const condition = state.study.datasets.find(({ name }) => name === dataset)?.condition;
  return dataset ? `Move ${condition} from ${latent} to ${target}` : `Merge ${latent} into ${target}`;
}
