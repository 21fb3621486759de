// The bar at the top, the page's shortcuts, and the buttons that enlarge a panel.
import { byId } from "../dom.js";
import { redo, undo } from "../editing.js";
import { isSaved } from "../file.js";
import { state, watch } from "../state.js";
import { offerExamples, offerExports, offerPaste, saveOrAsk } from "./dialogs.js";

function render() {
  const { file } = state;
  for (const id of ["examples", "export", "save"]) byId(id).disabled = !file;
  byId("undo").disabled = !state.past.length;
  byId("redo").disabled = !state.future.length;
  byId("other-tab").hidden = !state.isOpenElsewhere;
  if (!file) return;
  const status = isSaved() ? "Saved" : file.version ? "Unsaved changes" : "Not saved yet";
  Object.assign(byId("file-name"), { textContent: file.name, title: file.path });
  byId("file-status").textContent = state.exporting ? `${status} · Preparing the export…` : status;
  document.title = `${isSaved() ? "" : "• "}${file.name} – latentmap`;
}

function shortcut(event) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey || document.querySelector("dialog[open]")) return;
  const key = event.key.toLowerCase();
  const hasOwnUndo = event.defaultPrevented || event.target.matches("#budget, #search");
  const history = hasOwnUndo ? {} : { z: event.shiftKey ? redo : undo, y: redo };
  const action = { s: saveOrAsk, ...history }[key];
  if (!action) return;
  event.preventDefault();
  action();
}

function pasted(event) {
  const isTyping = event.target.closest?.("input, textarea, dialog");
  if (isTyping || !state.study || state.textProblem) return;
  event.preventDefault();
  offerPaste(event.clipboardData.getData("text"));
}

for (const button of document.querySelectorAll(".enlarge")) {
  button.title = button.ariaLabel;
  button.onclick = () => {
    const isEnlarged = button.closest("section").classList.toggle("enlarged");
    button.setAttribute("aria-pressed", isEnlarged);
  };
}
byId("examples").onclick = offerExamples;
byId("undo").onclick = undo;
byId("redo").onclick = redo;
byId("export").onclick = offerExports;
byId("save").onclick = () => saveOrAsk();
byId("paste").onclick = () => offerPaste();
document.addEventListener("keydown", shortcut);
document.addEventListener("paste", pasted);

watch(() => [state.file, state.text, state.past, state.future, state.exporting, isSaved(), state.isOpenElsewhere], render);
