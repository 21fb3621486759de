// The design: what each dataset intervenes on, what each domain shifts, and the assumptions.
import { byId, classes, counted, html, show } from "../dom.js";
import { edit, unusedName } from "../editing.js";
import { Field } from "../fields.js";
import { Grid, HEAD } from "../grid.js";
import { allowDragging } from "../grid-drag.js";
import { selectedRow, state, update, watch } from "../state.js";
import { carryingHint, holdOver, pickUp, putDown } from "./carrying.js";
import { found } from "./search.js";

const SIGNS = { soft: "S", hard: "H", shift: "Δ" };
const ROW_HEIGHTS = [22, 30];
const ROWS_AT_A_GLANCE = 12; // more get a search box

const change = (kind, details) => edit("design", kind, details);
const rowsOf = (kind) => state.study?.[`${kind}s`] ?? [];
const selectedKind = () => Object.keys(state.selectedRow ?? {})[0];
let rows = [];
let columns = [];

const grid = new Grid(byId("design-grid"), {
  onCell(row, column) {
    if (state.carried) return putDown(columns[column]);
    const { kind, name } = rows[row];
    change(kind === "dataset" ? "cycle_cell" : "toggle_shift", { [kind]: name, latent: columns[column] });
  },
  onHead(row, column) {
    if (state.carried) return putDown(columns[column]);
    if (row === HEAD) return update({ selected: { latent: columns[column] }, tool: "select" });
    update({ selectedRow: { [rows[row].kind]: rows[row].name } });
    nameField.focus();
  },
});

const nameField = new Field(byId("row-name"), (name) =>
  change(`rename_${selectedKind()}`, { ...state.selectedRow, name }),
);

/** A column's head stands for its latent, and a dataset's for its main factor. */
function pickUpAt(row, column) {
  if (row === HEAD) return pickUp(columns[column]);
  const { kind, entry } = rows[row];
  return kind === "dataset" && pickUp(column === HEAD ? entry.main : columns[column], entry);
}

function cellOf(kind, { name, changes, main }, latent) {
  const mechanism = changes.find((other) => other.latent === latent);
  const place = `${latent} in ${kind} ${name}`;
  const { carried } = state;
  const isCarried = carried?.latent === latent && (!carried.dataset || (kind === "dataset" && carried.dataset === name));
  const aimed = carried?.onto === latent && carried.latent !== latent;
  if (!mechanism) return { look: classes({ unchanged: true, aimed }), sign: "", label: `${place}: unchanged` };
  const inherited = kind === "dataset" && mechanism.kind === "shift";
  const minor = state.study.is_draft && mechanism.kind !== "shift" && latent !== main;
  const look = classes({ [mechanism.kind]: true, inherited, minor, labelled: mechanism.label, aimed, carried: isCarried });
  const words = [mechanism.kind, inherited && "of its domain", mechanism.label && `(${mechanism.label})`];
  const label = `${place}: ${words.filter(Boolean).join(" ")}${minor ? ", besides its main factor" : ""}`;
  return { look, sign: minor ? SIGNS[mechanism.kind].toLowerCase() : SIGNS[mechanism.kind], word: mechanism.kind, label };
}

function gridRow(kind, entry, note = "") {
  const look = classes({ selected: state.selectedRow?.[kind] === entry.name });
  return { kind, entry, name: entry.name, note, look, cell: (column) => cellOf(kind, entry, columns[column]) };
}

function renderGrid() {
  const { datasets, domains, latents } = found(state.study, state.search);
  const hasDomains = rowsOf("domain").some(({ name, changes }) => name !== "default" || changes.length);
  const noteOn = ({ name, domain }) => (hasDomains && !name.endsWith(` in ${domain}`) ? domain : "");
  columns = latents;
  rows = datasets.map((dataset) => gridRow("dataset", dataset, noteOn(dataset)));
  if (hasDomains && domains.length)
    rows.push({ name: "Domains", look: "heading" }, ...domains.map((domain) => gridRow("domain", domain)));
  const { carried } = state;
  const columnLook = (name) =>
    classes({
      selected: name === (carried ? carried.onto : state.selected?.latent),
      carried: name === carried?.latent && !carried.dataset,
    });
  grid.render({ columns, rows, rowHeights: ROW_HEIGHTS, columnLook });
  grid.element.classList.toggle("carrying", Boolean(carried));
  byId("search").hidden = rowsOf("dataset").length <= ROWS_AT_A_GLANCE && !state.search;
  byId("design-summary").textContent = byId("search").hidden ? "" : summary(datasets.length);
}

function summary(shown) {
  const { datasets, domains, latents, unit, dose } = state.study;
  if (state.search.trim()) {
    const ofLatents = columns.length < latents.length ? `, ${columns.length} of ${latents.length} latents` : "";
    return `${shown.toLocaleString("en")} of ${counted(datasets.length, "dataset")}${ofLatents}`;
  }
  const conditions = counted(new Set(datasets.map(({ condition }) => condition)).size, "condition");
  const inDomains = domains.length > 1 ? ` in ${domains.length} domains` : "";
  return [conditions + inDomains, unit && `unit: ${unit}`, dose && `dose: ${dose}`].filter(Boolean).join(" · ");
}

function renderDetails() {
  const row = selectedRow();
  const kind = selectedKind();
  nameField.show(row && `${kind} ${rowsOf(kind).indexOf(row)}`, row?.name);
  if (!row) return;
  byId("row-name").ariaLabel = `Name of the ${kind}`;
  byId("delete-row").ariaLabel = `Delete the ${kind}`;
  byId("row-domain-label").hidden = kind !== "dataset" || rowsOf("domain").length < 2;
  if (state.pendingEdits) return;
  show(
    byId("row-domain"),
    rowsOf("domain").map(({ name }) => html("option", { value: name }, name)),
  );
  byId("row-domain").value = row.domain;
}

/** The hint covers the footer and takes no room, since the grid must not move under a drag. */
function renderFooter() {
  byId("row-details").hidden = !selectedRow();
  byId("design-key").hidden = Boolean(selectedRow());
  for (const id of ["minor-key", "drag-key"]) byId(id).hidden = !state.study?.is_draft;
  byId("carrying").hidden = !state.carried;
  if (state.carried) byId("carrying-hint").textContent = carryingHint();
  document.querySelector("main").classList.toggle("screen", Boolean(state.study?.is_draft));
}

function searchFor(search) {
  update({ search: (byId("search").value = search) });
  grid.element.scrollTo(0, 0);
}

async function add(kind, stem) {
  let name;
  const isDone = await change(`add_${kind}`, () => ({ name: (name = unusedName(stem, rowsOf(kind))) }));
  if (!isDone) return;
  searchFor("");
  update({ selectedRow: { [kind]: name } });
  queueMicrotask(() => grid.reveal(rows.findIndex((row) => row.kind === kind && row.name === name)));
  nameField.focus();
}

function deselect() {
  update({ selectedRow: null });
  grid.focus();
}

allowDragging(grid, {
  pickUp: pickUpAt,
  over: (column) => holdOver(columns[column]),
  drop: (column) => putDown(columns[column]),
});
grid.element.addEventListener("focusin", () => holdOver(columns[grid.active[1]]));
grid.element.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key.toLowerCase() === "m") pickUpAt(...grid.active);
  else if (event.key === "/" && !byId("search").hidden) byId("search").select();
  else return;
  event.preventDefault();
});
byId("search").addEventListener("input", ({ target }) => searchFor(target.value));
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Escape") searchFor("");
  if (!["Enter", "ArrowDown"].includes(event.key) || !rows[0]?.cell) return;
  event.preventDefault();
  grid.reveal(0, Math.max(columns.indexOf(rows[0].entry.main), 0));
  grid.focus();
});
byId("add-dataset").onclick = () => add("dataset", "dataset_");
byId("add-domain").onclick = () => add("domain", "site_");
byId("row-domain").onchange = ({ target }) => change("move_dataset", { ...state.selectedRow, domain: target.value });
byId("delete-row").onclick = async () => {
  if (await change(`delete_${selectedKind()}`, state.selectedRow)) deselect();
};
byId("design").addEventListener("keydown", ({ key }) => key === "Escape" && deselect());
addEventListener("keydown", ({ key }) => key === "Escape" && putDown());
byId("assumptions").onchange = ({ target }) => change("assume", { key: target.name, stated: target.checked });

watch(() => [state.study, state.selectedRow, state.selected?.latent, state.search, state.carried], renderGrid);
watch(() => [state.study, state.selectedRow, state.carried], renderFooter);
watch(() => [state.study, state.selectedRow, state.pendingEdits], renderDetails);
watch(
  () => [state.study, state.pendingEdits],
  () => {
    if (state.pendingEdits) return;
    for (const box of byId("assumptions").querySelectorAll("input"))
      box.checked = state.study?.assumed.includes(box.name);
  },
);
