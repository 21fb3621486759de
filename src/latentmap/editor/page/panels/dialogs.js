// The questions that the page asks: what to begin from, what to paste, what to export, whether to overwrite.
import { byId, html } from "../dom.js";
import { edit } from "../editing.js";
import { exportAs, loadExample, loadFromDisk, loadIfStudy, save } from "../file.js";
import { state, update } from "../state.js";

/** The value of the button that closed the dialog, which is empty for Cancel and Escape. */
function choice(id) {
  const dialog = byId(id);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

export async function offerExamples() {
  if (!byId("more-choices").firstChild) {
    const button = ([name, about]) => html("button", { value: name }, html("b", {}, name), html("span", {}, about));
    const [first, ...more] = state.file.examples.map(button);
    byId("first-choices").append(first);
    byId("more-choices").append(...more);
  }
  const name = await choice("start-dialog");
  if (name) await loadExample(name === "blank" ? null : name);
}

export async function offerExports() {
  const kind = await choice("export-dialog");
  if (kind) await exportAs(kind);
}

export async function saveOrAsk(version = undefined) {
  const versionOnDisk = await save(version);
  if (!versionOnDisk) return;
  const answer = await choice("conflict-dialog");
  if (answer === "overwrite") await saveOrAsk(versionOnDisk);
  if (answer === "load") await loadFromDisk();
}

export function offerPaste(text = byId("pasted").value) {
  byId("pasted").value = text;
  update({ message: null });
  byId("paste-dialog").showModal();
}

byId("use-pasted").onclick = async () => {
  const details = { text: byId("pasted").value, keep_unobserved: byId("keep-unobserved").checked };
  if (await loadIfStudy(details.text)) return byId("paste-dialog").close();
  if (!(await edit("paste", "paste_graph", details))) return;
  byId("paste-dialog").close();
  update({ message: { ...state.message, place: "graph" }, selected: null });
};
