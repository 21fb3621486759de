// All that the page knows. The text is the study; the rest is the server's reading of it, or what is selected.

export const state = {
  file: null, // {path, name, text, version, examples}: the file as it was last read or saved
  text: "",
  past: [], // earlier texts, for undo
  future: [],
  study: null, // the last text that could be read, as the server describes it
  readText: null, // that text
  textProblem: null,
  pendingEdits: 0,
  message: null, // {place, problem} or {place, notices}, about the last action
  exporting: false,
  isFieldUnapplied: false, // something is typed in a field, and not yet in the text
  isOffline: false,
  isOpenElsewhere: false, // in another tab

  map: null, // each answer carries the fingerprint of the study that it is about
  searchesAtAnySize: false,
  pair: null, // [latent, other]
  explanation: null,
  plan: null,

  tool: "select",
  selected: null, // in the graph: {latent} or {edge}
  selectedRow: null, // in the design: {dataset} or {domain}
  search: "",
  carried: null, // picked up in the design: {latent, dataset, onto}
};

const watchers = [];
let isScheduled = false;

export function update(changes) {
  Object.assign(state, changes);
  schedule();
}

/** Calls `react` whenever one of the values that `inputs` lists has changed. */
export function watch(inputs, react) {
  watchers.push({ inputs, react, seen: [] });
  schedule();
}

/** Whether `state.study` is the study of the text, with no edit under way. */
export const isSettled = () => state.readText === state.text && state.pendingEdits === 0;

/** Whether the answer is about the study as it stands now. Nothing else may be shown as current. */
export const isCurrent = (answer) => isSettled() && answer?.fingerprint === state.study.fingerprint;

export function selectedRow() {
  const [kind, name] = Object.entries(state.selectedRow ?? {})[0] ?? [];
  return state.study?.[`${kind}s`]?.find((row) => row.name === name);
}

export const latentNames = () => state.study?.latents.map((latent) => latent.name) ?? [];

function schedule() {
  if (isScheduled) return;
  isScheduled = true;
  queueMicrotask(() => {
    isScheduled = false;
    for (const watcher of watchers) {
      const values = watcher.inputs();
      if (values.every((value, place) => value === watcher.seen[place])) continue;
      watcher.seen = values;
      watcher.react();
    }
  });
}
