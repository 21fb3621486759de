// The pairs that the study wants disentangled.
import { edit } from "../editing.js";
import { state } from "../state.js";

let known = { goals: null, byLatent: null };

export function goalsOf(latent) {
  const goals = state.study?.goals ?? [];
  if (known.goals !== goals) known = { goals, byLatent: new Map(goals.map(([q, others]) => [q, new Set(others)])) };
  return known.byLatent.get(latent) ?? new Set();
}

export const isGoal = (latent, other) => goalsOf(latent).has(other);

export const goalPairs = () => state.study?.goals.flatMap(([latent, others]) => others.map((z) => [latent, z])) ?? [];

/** Without `other` it is the latent's whole row, and without `latent` the whole map. */
export const setGoal = (wanted, latent = null, other = null) => edit("plan", "set_goals", { wanted, latent, other });
