// The design: what each dataset intervenes on, what each domain shifts, and the assumptions.
import { byId, classes, html, show } from "../dom.js";
import { edit, unusedName } from "../editing.js";
import { Grid } from "../grid.js";
import { latentNames, state, update, watch } from "../state.js";
import { NameField } from "./name-field.js";

const SIGNS = { soft: "S", hard: "H", shift: "Δ" };
const ROW_HEIGHTS = [22, 30];

const change = (kind, details) => edit("design", kind, details);
const rowsOf = (kind) => state.study?.[`${kind}s`] ?? [];
const selectedRow = () => rowsOf(state.selectedRow?.kind).find(({ name }) => name === state.selectedRow.name);
let rows = [];

const grid = new Grid(byId("design-grid"), {
  onCell(row, column) {
    const { kind, name } = rows[row];
    change(kind === "dataset" ? "cycle_cell" : "toggle_shift", { [kind]: name, latent: latentNames()[column] });
  },
  onHead(row) {
    const { kind, name } = rows[row];
    update({ selectedRow: { kind, name } });
    nameField.focus();
  },
});

const nameField = new NameField(byId("row-name"), async (name) => {
  const row = state.selectedRow;
  const isDone = await change(`rename_${row.kind}`, { [row.kind]: row.name, name });
  if (isDone && state.selectedRow === row) update({ selectedRow: { kind: row.kind, name } });
});

function gridRow(kind, { name, domain, changes }) {
  const latents = latentNames();
  const byLatent = new Map(changes.map((entry) => [entry.latent, entry]));
  const isSelected = state.selectedRow?.kind === kind && state.selectedRow.name === name;
  const cell = (column) => {
    const entry = byLatent.get(latents[column]);
    const place = `${latents[column]} in ${kind} ${name}`;
    if (!entry) return { look: "unchanged", sign: "", label: `${place}: unchanged` };
    const isInherited = kind === "dataset" && entry.kind === "shift";
    const look = classes({ [entry.kind]: true, inherited: isInherited, labelled: entry.label });
    const words = [entry.kind, isInherited && "of its domain", entry.label && `(${entry.label})`];
    const label = `${place}: ${words.filter(Boolean).join(" ")}`;
    return { look, sign: SIGNS[entry.kind], word: entry.kind, label };
  };
  return { kind, name, note: domain, look: classes({ selected: isSelected }), cell };
}

function renderGrid() {
  const domains = rowsOf("domain");
  const hasDomains = domains.length > 1 || domains.some(({ name, changes }) => name !== "default" || changes.length);
  rows = rowsOf("dataset").map((dataset) => gridRow("dataset", hasDomains ? dataset : { ...dataset, domain: "" }));
  if (hasDomains)
    rows.push({ name: "Domains", look: "heading" }, ...domains.map((domain) => gridRow("domain", domain)));
  grid.render({ columns: latentNames(), rows, rowHeights: ROW_HEIGHTS });
}

function renderDetails() {
  const row = selectedRow();
  byId("row-details").hidden = !row;
  byId("design-key").hidden = Boolean(row);
  if (!row) return;
  const { kind } = state.selectedRow;
  nameField.show(row.name);
  byId("row-name").ariaLabel = `Name of the ${kind}`;
  byId("delete-row").ariaLabel = `Delete the ${kind}`;
  byId("row-domain-label").hidden = kind !== "dataset" || rowsOf("domain").length < 2;
  show(
    byId("row-domain"),
    rowsOf("domain").map(({ name }) => html("option", { value: name }, name)),
  );
  byId("row-domain").value = row.domain;
}

async function add(kind, stem) {
  let name;
  const isDone = await change(`add_${kind}`, () => ({ name: (name = unusedName(stem, rowsOf(kind))) }));
  if (!isDone) return;
  update({ selectedRow: { kind, name } });
  grid.reveal(rows.findIndex((row) => row.kind === kind && row.name === name));
  nameField.focus();
}

function deselect() {
  update({ selectedRow: null });
  byId("design-grid").querySelector('[tabindex="0"]')?.focus();
}

byId("add-dataset").onclick = () => add("dataset", "dataset_");
byId("add-domain").onclick = () => add("domain", "site_");
byId("row-domain").onchange = ({ target: { value: domain } }) =>
  change("move_dataset", () => ({ dataset: state.selectedRow.name, domain }));
byId("delete-row").onclick = async () => {
  const { kind } = state.selectedRow;
  if (await change(`delete_${kind}`, () => ({ [kind]: state.selectedRow?.name }))) deselect();
};
byId("design").addEventListener("keydown", ({ key }) => key === "Escape" && deselect());
byId("assumptions").onchange = ({ target }) => change("assume", { key: target.name, stated: target.checked });

watch(() => [state.study, state.selectedRow], renderGrid);
watch(() => [state.study, state.selectedRow], renderDetails);
watch(
  () => [state.study, state.pendingEdits],
  () => {
    if (state.pendingEdits) return;
    for (const box of byId("assumptions").querySelectorAll("input"))
      box.checked = state.study?.assumed.includes(box.name);
  },
);
