// Keeps unsaved work in the browser. Each tab has its own draft, and a new tab takes up the latest.
import { state, update, watch } from "./state.js";

const HISTORY_CHARACTERS = 500_000; // of undo, and of redo: browsers store only a few megabytes
const NOT_KEPT = { cause: "the browser will not store this draft", fix: "save before you reload or close the page" };

/** {text, past, future, file: {text, version}}, or null. */
export function storedDraft(path) {
  try {
    return JSON.parse(sessionStorage.getItem(path) ?? localStorage.getItem(path));
  } catch {
    return null;
  }
}

function store() {
  const isUntouchedBlank = !state.file?.version && !state.past.length && !state.future.length;
  if (isUntouchedBlank) return;
  const file = { text: state.file.text, version: state.file.version };
  const draft = JSON.stringify({ text: state.text, past: latest(state.past), future: latest(state.future), file });
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(state.file.path, draft);
  } catch {
    update({ message: { place: "file", problem: NOT_KEPT } });
  }
}

function latest(texts) {
  let size = 0;
  return texts.slice(texts.findLastIndex((text) => (size += text.length) > HISTORY_CHARACTERS) + 1);
}

watch(() => [state.text, state.file], store);
