// Opening, saving and exporting.
import { request } from "./api.js";
import { counted, html } from "./dom.js";
import { claimDraft, isUnsaved } from "./draft.js";
import { inTurn, read, replaceText } from "./editing.js";
import { applyFields } from "./fields.js";
import { state, update } from "./state.js";

const CHANGED_SINCE = "This is your unsaved draft. The file has changed on disk since, so Save will ask which to keep.";
const LEFT_OVER = "This is unsaved work from a tab that was closed.";
const REPLACED = "This has taken the place of your study, and Save would write it over your file. Undo brings yours back.";

export const isSaved = () => state.text === state.file?.text && !state.isFieldUnapplied;

/** Shows the unsaved draft if there is one, and else the file. Says whether there was neither. */
export async function openFile() {
  const file = await answered("open");
  if (!file) return false;
  const { draft, isLeftOver, others } = await claimDraft(file.path);
  const { text, past, future } = draft ?? {};
  const notices = [];
  if (text === file.text) {
    update({ text, past, future, file });
  } else if (draft && isUnsaved(draft)) {
    // With the draft's own version, saving notices a file that has changed since.
    update({ text, past, future, file: { ...file, ...draft.file } });
    if (isLeftOver) notices.push(LEFT_OVER);
  } else {
    const blank = await answered("example", { name: null });
    update({ file, text: file.text?.trim() ? file.text : blank.text });
  }
  await read();
  if (state.file.version !== file.version) notices.push(CHANGED_SINCE);
  if (others) notices.push(`Closed tabs left ${counted(others, "other unsaved draft")}. Each new tab takes up one.`);
  update({ message: { place: "file", notices } });
  return !file.text?.trim() && !state.past.length;
}

/** Begins anew from the example `name`, or with null from a blank study. */
export async function loadExample(name) {
  const example = await answered("example", { name });
  if (example) beginFrom(example.text);
}

/** Begins anew from `text` if that is a whole study, and says whether it is. */
export async function loadIfStudy(text) {
  const { study } = await request("read", { text });
  if (study) beginFrom(text);
  return Boolean(study);
}

function beginFrom(text) {
  replaceText(text);
  if (state.file.version) update({ message: { place: "file", notices: [REPLACED] } });
}

export async function loadFromDisk() {
  const file = await answered("open");
  if (!file) return;
  update({ file });
  replaceText(file.text ?? state.text);
}

/** Saves over `version` only. If the file on disk is another, nothing is written, and its version is returned. */
export function save(version = undefined) {
  applyFields();
  return inTurn(async () => {
    const { text } = state;
    const answer = await answered("save", { text, version: version ?? state.file.version });
    const message = state.isFieldUnapplied ? state.message : null; // it says why the field was refused
    if (answer?.version) update({ file: { ...state.file, text, version: answer.version }, message });
    return answer?.changed_on_disk;
  });
}

/** Downloads the "report", the study's "text", or the pictures as "svg", "png" or "pdf". */
export async function exportAs(kind) {
  const text = state.isOffline ? state.text : await inTurn(() => state.text);
  if (kind === "text") return download(new Blob([text]), state.file.name);
  const stem = state.file.name.replace(/\.\w+$/, "");
  const isReport = kind === "report";
  update({ exporting: true });
  const search = state.searchesAtAnySize || null;
  const answer = await (isReport ? answered("report", { text }) : answered("pictures", { text, search, kind }));
  update({ exporting: false });
  if (answer) download(answer.download, isReport ? `${stem}-report.html` : `${stem}-pictures.zip`);
}

/** The server's answer, or null once its problem is on the page. */
async function answered(name, body) {
  const answer = await request(name, body);
  if (answer.problem) update({ message: { place: "file", problem: answer.problem } });
  return answer.problem ? null : answer;
}

function download(blob, name) {
  const link = html("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}
