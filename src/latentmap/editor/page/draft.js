// Keeps unsaved work in the browser. Each tab holds a lock on its own draft, so that no other tab writes over it.
import { state, update, watch } from "./state.js";

const HISTORY_CHARACTERS = 500_000; // of undo, and of redo: browsers store only a few megabytes
const RELEASE_MS = 2000; // for the page before a reload to let go of its lock
const NOT_KEPT = { cause: "the browser will not store this draft", fix: "save before you reload or close the page" };

let ownKey = null;

const prefixOf = (path) => `${path}\n`;
const isDraftOf = (path, key) => key === path || key.startsWith(prefixOf(path)); // the bare path is an older page's
export const isUnsaved = (draft) => draft.text !== draft.file.text && Boolean(draft.file.version || draft.past.length);

/**
 * Takes up this tab's draft of the file at `path`, or else the latest that a closed tab left unsaved.
 * Gives {draft: {text, past, future, file: {text, version}}, isLeftOver, others}, where `others` counts those that wait.
 */
export async function claimDraft(path) {
  const earlierKey = stored(() => sessionStorage.getItem(path));
  const isOwn = earlierKey && (await locked(earlierKey, { signal: AbortSignal.timeout(RELEASE_MS) }));
  if (isOwn) ownKey = earlierKey;
  const waiting = [];
  for (const [key, draft] of await leftOvers(path)) {
    if (!isUnsaved(draft)) localStorage.removeItem(key);
    else if (!ownKey && (await locked(key, { ifAvailable: true }))) ownKey = key;
    else waiting.push(key);
  }
  if (!ownKey) await locked((ownKey = prefixOf(path) + crypto.randomUUID()), {});
  stored(() => sessionStorage.setItem(path, ownKey));
  const draft = draftAt(ownKey);
  return { draft, isLeftOver: !isOwn && Boolean(draft), others: waiting.length };
}

/** The drafts of closed tabs, as [key, draft], the latest first. */
async function leftOvers(path) {
  const open = await keysOfOpenTabs(path);
  const keys = (stored(() => Object.keys(localStorage)) ?? []).filter((key) => isDraftOf(path, key));
  const drafts = keys.filter((key) => !open.includes(key)).map((key) => [key, draftAt(key)]);
  return drafts.filter(([, draft]) => draft).sort(([, a], [, b]) => b.time - a.time);
}

async function keysOfOpenTabs(path) {
  const { held } = await navigator.locks.query().catch(() => ({ held: [] }));
  return held.map(({ name }) => name).filter((name) => isDraftOf(path, name));
}

/** Whether the lock could be had. It is then held for as long as the page lives. */
function locked(key, options) {
  return new Promise((resolve) => {
    const hold = (lock) => {
      resolve(Boolean(lock));
      return lock && new Promise(() => {});
    };
    navigator.locks.request(key, options, hold).catch(() => resolve(false));
  });
}

const draftAt = (key) => stored(() => JSON.parse(localStorage.getItem(key)));

/** A browser may be set to refuse all storage. */
function stored(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

function store() {
  if (!ownKey || !state.file) return;
  const file = { text: state.file.text, version: state.file.version };
  const draft = { text: state.text, past: latest(state.past), future: latest(state.future), file, time: Date.now() };
  try {
    localStorage.setItem(ownKey, JSON.stringify(draft));
  } catch {
    update({ message: { place: "file", problem: NOT_KEPT } });
  }
}

function latest(texts) {
  let size = 0;
  return texts.slice(texts.findLastIndex((text) => (size += text.length) > HISTORY_CHARACTERS) + 1);
}

async function lookForOtherTabs() {
  if (state.file) update({ isOpenElsewhere: (await keysOfOpenTabs(state.file.path)).some((key) => key !== ownKey) });
}

addEventListener("beforeunload", (event) => {
  if (state.file && (isUnsaved(state) || state.pendingEdits || state.isFieldUnapplied)) event.preventDefault();
});
for (const type of ["storage", "focus"]) addEventListener(type, lookForOtherTabs);
watch(() => [state.text, state.file], store);
watch(() => [state.text, state.file], lookForOtherTabs);
