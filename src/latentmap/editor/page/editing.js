// Every change to the study's text: by an edit, by typing, or by undo.
import { Question, request } from "./api.js";
import { revertFields } from "./fields.js";
import { noteRenames, tracking } from "./renames.js";
import { state, update } from "./state.js";

const UNDO_STEPS = 200;
const READ_AFTER_MS = 150; // of quiet on the keyboard
const TYPING_STEP_MS = 1000; // keys that follow each other within this are undone together

const reading = new Question("read");
let queue = Promise.resolve();
let readTimer;
let lastTyped = -Infinity;

/** Runs `task` once all earlier ones are done, so that quick clicks apply in their order. */
export function inTurn(task) {
  const done = queue.then(task);
  queue = done.catch(reportError);
  return done;
}

/**
 * Has the server apply an edit to the text, and says whether it could. Problems and notices appear in `place`.
 * `details` are the edit's arguments, or a function that gives them when its turn has come. It is handed a function
 * that brings names up to date, since a renaming may be ahead in the queue.
 */
export function edit(place, kind, details = {}) {
  const renamed = tracking();
  update({ pendingEdits: state.pendingEdits + 1 });
  return inTurn(async () => {
    try {
      return await applyEdit(place, kind, typeof details === "function" ? details(renamed) : renamed(details));
    } finally {
      update({ pendingEdits: state.pendingEdits - 1 });
    }
  });
}

async function applyEdit(place, kind, details) {
  const before = state.text;
  const { problem, text, study, notices } = await request("edit", { text: before, kind, arguments: details });
  const wasTypedInMeanwhile = state.text !== before;
  if (wasTypedInMeanwhile) return applyEdit(place, kind, details);
  update({ message: { place, problem, notices } });
  if (problem) return false;
  remember(text);
  adopt(study, text);
  return true;
}

/** Shows `study`, the reading of `text`. What was selected stays so under a new name. */
function adopt(study, text) {
  const renamed = tracking();
  if (noteRenames(state.study, study)) {
    for (const key of ["selected", "selectedRow", "carried"]) update({ [key]: renamed(state[key]) });
    update({ pair: state.pair?.map((latent) => renamed({ latent }).latent) ?? null });
  }
  update({ study, readText: text, textProblem: null });
}

export function typed(text) {
  revertFields();
  if (performance.now() - lastTyped < TYPING_STEP_MS) update({ text });
  else remember(text);
  lastTyped = performance.now();
  clearTimeout(readTimer);
  readTimer = setTimeout(read, READ_AFTER_MS);
}

/** Puts another study in the place of this one, as one step that can be undone. */
export function replaceText(text) {
  remember(text);
  update({ selected: null, selectedRow: null, pair: null, carried: null });
  read();
}

export const undo = () => inTurn(() => travel("past", "future"));
export const redo = () => inTurn(() => travel("future", "past"));

/** Asks the server what the text says. Where it is broken, the last readable study stays on the page. */
export function read() {
  const { text } = state;
  update({ message: null });
  return reading.ask({ text }, ({ study, problem }) => {
    if (text !== state.text) return;
    if (problem) update({ textProblem: problem });
    else adopt(study, text);
  });
}

/** `stem` and a number, as a name that none of `things` has. */
export function unusedName(stem, things) {
  let number = things.length + 1;
  while (things.some(({ name }) => name === stem + number)) number += 1;
  return stem + number;
}

function remember(text) {
  lastTyped = -Infinity;
  if (text !== state.text) update({ text, past: [...state.past, state.text].slice(-UNDO_STEPS), future: [] });
}

function travel(from, to) {
  revertFields();
  if (!state[from].length) return;
  lastTyped = -Infinity;
  update({ text: state[from].at(-1), [from]: state[from].slice(0, -1), [to]: [...state[to], state.text] });
  return read();
}
