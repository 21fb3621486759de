// Why: the selected pair's proof, counterexample, or what is missing. With no pair, what the whole map rests on.
import { selectedPair } from "../answers.js";
import { byId, html, show } from "../dom.js";
import { isCurrent, latentNames, state, update, watch } from "../state.js";
import { goalsOf, isGoal, setGoal } from "./goals.js";
import { problemText } from "./messages.js";
import { pairList } from "./pair-list.js";

const SEARCH_FLAG = "--counterexamples";
const LATENTS_AT_A_GLANCE = 12; // a larger map scrolls, so its gaps are also listed

const paragraph = (text, look = "") => html("p", { class: look }, text);
const list = (tag, items) =>
  items.length > 0 &&
  html(
    tag,
    {},
    items.map((item) => html("li", {}, item)),
  );

/** Offers as a button what a warning offers as a flag of the command. */
function searchButton({ warnings }) {
  const isOn = state.searchesAtAnySize;
  if (!isOn && !warnings.some((warning) => warning.includes(SEARCH_FLAG))) return null;
  const button = html("button", {}, isOn ? "Stop the slow search for counterexamples" : "Search for counterexamples");
  button.onclick = () => update({ searchesAtAnySize: !isOn });
  return html("p", {}, button);
}

function fragileList([fails, proofs]) {
  const pairs = proofs.map(({ pair }) => pair);
  return pairList(`Fragile: these proofs fail ${fails}`, pairs);
}

function overview(map) {
  if (map.problem) return searchButton(map);
  if (!map.pairs.length) return paragraph("With two latents or more, the map says which can be told apart.", "quiet");
  const groups = map.may_swap.map((group) => group.join(", ")).join("; ");
  const swaps = groups && `These may come out in each other’s places: ${groups}.`;
  return [
    paragraph("Click a cell of the map for its proof, its counterexample, or what is missing.", "quiet"),
    pairList("Lost by the last change", map.lost),
    pairList("Gained by the last change", map.gained),
    [...map.warnings, swaps].filter(Boolean).map((warning) => paragraph(warning, "warning")),
    searchButton(map),
    [...Map.groupBy(map.fragile, ({ fails }) => fails)].map(fragileList),
    map.latents.length > LATENTS_AT_A_GLANCE && pairList("Not proved", map.unproved),
    map.assumptions.length > 0 && html("h3", {}, "What every proof assumes"),
    list("ul", map.assumptions),
  ];
}

function account(pair) {
  const { explanation } = state;
  if (!isCurrent(explanation)) return paragraph(`Working out ${pair[0]} from ${pair[1]}…`, "quiet");
  if (explanation.problem) return problemText(explanation.problem);
  const { verdict, steps, datasets, remarks } = explanation;
  return html(
    "article",
    { class: (isCurrent(state.map) && state.map.status(...pair)) || "" },
    html("h3", {}, verdict),
    remarks.map((remark) => paragraph(remark)),
    list("ol", steps),
    datasets.length > 0 && paragraph(`Datasets needed: ${datasets.join(", ")}.`, "quiet"),
  );
}

function renderBody() {
  const pair = selectedPair();
  if (state.textProblem) show(byId("reason-body"), paragraph("The reasons return once the text is mended."));
  else show(byId("reason-body"), pair ? account(pair) : state.map && overview(state.map));
}

function renderTools() {
  const pair = selectedPair();
  byId("pair-tools").hidden = !pair;
  if (!pair || state.pendingEdits) return;
  byId("pair-goal").checked = isGoal(...pair);
  byId("row-goal").checked = goalsOf(pair[0]).size === latentNames().length - 1;
}

byId("pair-goal").onchange = ({ target }) => setGoal(target.checked, ...state.pair);
byId("row-goal").onchange = ({ target }) => setGoal(target.checked, state.pair[0]);
byId("close-pair").onclick = () => {
  update({ pair: null });
  byId("reason-body").focus();
};

const answers = () => [state.map, state.explanation, isCurrent(state.explanation), state.searchesAtAnySize];
watch(() => [selectedPair(), state.textProblem, ...answers()], renderBody);
watch(() => [selectedPair(), state.study, state.pendingEdits], renderTools);
