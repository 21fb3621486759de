// The graph's buttons, and the details of what is selected.
import { byId } from "../dom.js";
import { Field } from "../fields.js";
import { state, update, watch } from "../state.js";
import { addLatent, change, changeSelected, nameField, remove, selectedLatent } from "./actions.js";
import * as camera from "./camera.js";
import "./keyboard.js";
import "./pointer.js";
import * as scene from "./scene.js";

const ZOOM_STEP = 1.4;
const HINTS = {
  select: "Drag a latent to move it. Double-click to add one.",
  cause: "Drag from a cause to its effect, or click one and then the other.",
  confounder: "Join two latents that share a hidden cause.",
};

const toolButtons = document.querySelectorAll("[data-tool]");
const sizeField = new Field(byId("latent-size"), (size) => changeSelected("resize_latent", { size: Number(size) }));

function hint(latent) {
  if (!latent || state.tool === "select") return HINTS[state.tool];
  return `Now choose ${state.tool === "cause" ? "the effect of" : "what shares a hidden cause with"} ${latent}.`;
}

function renderDetails() {
  const latent = selectedLatent();
  const edge = state.selected && scene.items.find(({ key }) => key === scene.keyOf(state.selected))?.edge;
  const showsLatent = Boolean(latent) && state.tool === "select";
  for (const button of toolButtons) button.setAttribute("aria-pressed", button.dataset.tool === state.tool);
  byId("canvas").dataset.drawing = state.tool !== "select";
  byId("no-latents").hidden = state.study?.latents.length !== 0;
  byId("view-tools").hidden = !state.study?.latents.length;
  byId("tidy").hidden = !state.study?.is_placed;
  byId("latent-details").hidden = !showsLatent;
  byId("edge-details").hidden = !edge;
  Object.assign(byId("graph-hint"), { hidden: showsLatent || Boolean(edge), textContent: hint(latent?.name) });
  const place = showsLatent ? state.study.latents.indexOf(latent) : null;
  nameField.show(place, latent?.name);
  sizeField.show(place, latent?.size);
  if (latent && !state.pendingEdits) byId("latent-allowed").checked = latent.can_intervene;
  if (edge) {
    byId("edge-name").textContent = scene.describe(edge);
    byId("reverse-edge").hidden = edge.kind !== "cause";
  }
}

for (const button of toolButtons) button.onclick = () => update({ tool: button.dataset.tool, selected: null });
byId("add-latent").onclick = () => addLatent();
byId("latent-allowed").onchange = ({ target }) => changeSelected("allow_intervention", { allowed: target.checked });
byId("delete-latent").onclick = () => changeSelected("delete_latent").then(() => byId("add-latent").focus());
byId("delete-edge").onclick = () => remove(state.selected).then(() => byId("add-latent").focus());
byId("reverse-edge").onclick = async () => {
  const { kind, tail, head } = state.selected.edge;
  if (await change("reverse_edge", { tail, head })) update({ selected: { edge: { kind, tail: head, head: tail } } });
};
byId("tidy").onclick = () => change("tidy_graph").then(camera.showAll);
byId("zoom-in").onclick = () => camera.zoom(ZOOM_STEP);
byId("zoom-out").onclick = () => camera.zoom(1 / ZOOM_STEP);
byId("zoom-fit").onclick = camera.showAll;

const drawing = () => JSON.stringify([state.study?.latents, state.study?.causes, state.study?.confounders]);
watch(() => [drawing()], scene.draw);
watch(() => [state.study, state.selected, state.message], scene.mark);
watch(() => [state.study, state.selected, state.tool, state.pendingEdits], renderDetails);
