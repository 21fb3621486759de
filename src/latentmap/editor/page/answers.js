// Asks the engine for the map, the reasons and the plan, and stamps each answer with the study that it is about.
import { Question } from "./api.js";
import { latentNames, state, update, watch } from "./state.js";

const STATUSES = { d: "disentangled", f: "fragile", e: "entangled", o: "open", u: "unproved", "=": "itself" };

const PATIENCE_MS = 40; // for the whole map, before its proofs alone are asked for
const MOST_SEARCHED_LATENTS = 20; // unless asked to, the engine hardly searches a larger study: its proofs are the wait

const proofsQuestion = new Question("proofs");
const mapQuestion = new Question("map");
const explanationQuestion = new Question("explanation");
const planQuestion = new Question("plan");
let proofsTimer;

class DisentanglementMap {
  /** `previous` is the map that this one replaces, which may be a first part of the same answer. */
  constructor(answer, fingerprint, previous) {
    const before = previous?.fingerprint === fingerprint ? previous.before : previous;
    Object.assign(this, { latents: [], rows: [], fragile: [], warnings: [], may_swap: [], assumptions: [] }, answer, {
      fingerprint,
      before,
    });
    this.places = new Map(this.latents.map((name, place) => [name, place]));
    this.pairs = this.latents.flatMap((q) => this.latents.filter((z) => z !== q).map((z) => [q, z]));
    this.unproved = this.pairs.filter((pair) => !this.isProved(...pair));
    this.gained = this.pairs.filter((pair) => this.change(...pair) === "gained");
    this.lost = this.pairs.filter((pair) => this.change(...pair) === "lost");
    if (before) before.before = null; // or all earlier maps would stay in memory
  }

  /** Undefined for a pair that this map does not have. */
  status(latent, other) {
    return STATUSES[this.rows[this.places.get(latent)]?.[this.places.get(other)]];
  }

  isProved(latent, other) {
    return ["disentangled", "fragile"].includes(this.status(latent, other));
  }

  /** "gained" or "lost" if the last change did that to the pair's proof. */
  change(latent, other) {
    const wasThere = this.before?.status(latent, other);
    if (!wasThere || this.before.isProved(latent, other) === this.isProved(latent, other)) return null;
    return this.isProved(latent, other) ? "gained" : "lost";
  }
}

/** The selected pair, while the study has both of its latents. */
export const selectedPair = () => (state.pair?.every((name) => latentNames().includes(name)) ? state.pair : null);

export function findPlan(budget) {
  const { fingerprint } = state.study;
  update({ plan: { fingerprint, isPending: true } });
  planQuestion.ask({ text: state.readText, budget }, (plan) => update({ plan: { ...plan, fingerprint } }));
}

export function dropPlan() {
  planQuestion.withdraw();
  update({ plan: null });
}

const subject = () => ({ text: state.readText, search: state.searchesAtAnySize || null });

function askForMap() {
  if (!state.study) return;
  const { fingerprint } = state.study;
  const text = state.readText;
  const keep = (answer) => update({ map: new DisentanglementMap(answer, fingerprint, state.map) });
  mapQuestion.withdraw();
  forgoProofs();
  if (!latentNames().length) return keep({});
  const isSearched = state.searchesAtAnySize || latentNames().length <= MOST_SEARCHED_LATENTS;
  if (isSearched) proofsTimer = setTimeout(() => proofsQuestion.ask({ text }, keep), PATIENCE_MS);
  mapQuestion.ask(subject(), (answer) => {
    forgoProofs();
    keep(answer);
  });
}

function forgoProofs() {
  clearTimeout(proofsTimer);
  proofsQuestion.withdraw();
}

function askForExplanation() {
  explanationQuestion.withdraw();
  update({ explanation: null });
  if (!selectedPair()) return;
  const [latent, other] = state.pair;
  const { fingerprint } = state.study;
  const keep = (answer) => update({ explanation: { ...answer, fingerprint } });
  explanationQuestion.ask({ ...subject(), latent, other }, keep);
}

const meaning = () => [state.study?.fingerprint, state.searchesAtAnySize];
watch(meaning, askForMap);
watch(() => [...meaning(), state.pair], askForExplanation);
watch(meaning, dropPlan);
