// The map: a cell for each pair of latents, with the goals and what the last change gained or lost.
import { selectedPair } from "../answers.js";
import { byId, html, show } from "../dom.js";
import { Grid } from "../grid.js";
import { isCurrent, state, update, watch } from "../state.js";
import { isGoal, setGoal } from "./goals.js";

const SIGNS = { disentangled: "·", fragile: "!", entangled: "×", open: "?", unproved: "", itself: "" };
const QUESTION = "Is each learned latent (row) free of each true latent (column)?";
const SEARCHING = "Still looking for counterexamples and fragile proofs…";
const DRAFT = "Its graph and targets were estimated from data. The map holds only if they are right.";
const ROW_HEIGHTS = [17, 56];

const pairAt = (row, column) => (row === column ? null : [state.map.latents[row], state.map.latents[column]]);
const grid = new Grid(byId("map-grid"), { onCell: (row, column) => update({ pair: pairAt(row, column) }) });

function cell(latent, other) {
  const status = state.map.status(latent, other);
  const marks = [isGoal(latent, other) && "goal", state.map.change(latent, other)].filter(Boolean);
  const verdict = status === "fragile" ? "disentangled, but fragile" : status;
  const label = `${latent} from ${other}: ${[verdict, ...marks].join(", ")}`;
  const isSelected = state.pair?.[0] === latent && state.pair[1] === other;
  const look = [status, ...marks].join(" ");
  return { look, sign: SIGNS[status], label: latent === other ? latent : label, isSelected };
}

function renderGrid() {
  const latents = state.map?.latents ?? [];
  const rows = latents.map((name) => ({ name, cell: (column) => cell(name, latents[column]) }));
  grid.render({ columns: latents, rows, rowHeights: ROW_HEIGHTS });
  byId("fragile-key").hidden = !state.map?.rows.some((row) => row.includes("f"));
}

function renderStatus() {
  const { map } = state;
  const isStale = !isCurrent(map);
  for (const id of ["map", "reason", "plan"]) byId(id).setAttribute("aria-busy", isStale);
  const isPartial = !isStale && Boolean(map.is_partial);
  byId("map").dataset.partial = isPartial;
  byId("map-caption").textContent = isPartial ? SEARCHING : QUESTION;
  if (isStale) {
    const words = state.textProblem ? "Out of date until the text is mended" : "Updating…";
    return show(byId("map-status"), html("span", { class: "quiet" }, words));
  }
  const { pairs } = map;
  const proved = pairs.length - map.unproved.length;
  const changes = ["gained", "lost"].map((change) => {
    const count = map[change].length;
    return count > 0 && html("span", { class: `badge ${change}` }, `${count} ${change}`);
  });
  const fragile = pairs.filter((pair) => map.status(...pair) === "fragile").length;
  const ofWhich = fragile ? `, ${fragile.toLocaleString("en")} fragile` : "";
  const tally = `${proved.toLocaleString("en")} of ${pairs.length.toLocaleString("en")} proved${ofWhich}`;
  show(byId("map-status"), pairs.length > 0 && html("span", { class: "quiet" }, tally), changes);
  if (map.is_draft) byId("map-status").append(html("b", { title: DRAFT }, "for a drafted study"));
}

byId("map-grid").addEventListener("keydown", (event) => {
  const pair = pairAt(...grid.active);
  if (event.key === "g" && pair && !event.ctrlKey && !event.metaKey) setGoal(!isGoal(...pair), ...pair);
  if (event.key === "Escape") update({ pair: null });
});

watch(() => [state.map, JSON.stringify(state.study?.goals), selectedPair()], renderGrid);
watch(
  () => [state.pair],
  () => {
    if (state.pair && state.map?.status(...state.pair))
      grid.reveal(...state.pair.map((name) => state.map.places.get(name)));
  },
);
watch(() => [state.map, isCurrent(state.map), state.textProblem], renderStatus);
