// The goals, and the cheapest experiments that prove them.
import { dropPlan, findPlan } from "../answers.js";
import { byId, counted, html, show } from "../dom.js";
import { edit, inTurn } from "../editing.js";
import { isCurrent, latentNames, state, watch } from "../state.js";
import { goalPairs, setGoal } from "./goals.js";
import { problemText } from "./messages.js";
import { pairList } from "./pair-list.js";

const SHORTFALLS = {
  over_budget: "Beyond the budget",
  unreachable: "Out of reach of all experiments on offer",
  fragile: "Proved, but fragile",
};

const amount = (number) => number.toLocaleString("en");

function goals() {
  const pairs = goalPairs();
  if (!pairs.length) {
    const hint = "Click a cell of the map, and tick “Make it a goal”. Without goals, a plan aims at every pair.";
    return html("p", { class: "quiet" }, hint);
  }
  const missed = pairs.filter((pair) => !state.map.isProved(...pair));
  const proved = pairs.filter((pair) => state.map.isProved(...pair));
  return pairList(`${amount(proved.length)} of ${counted(pairs.length, "goal")} proved`, [...missed, ...proved]);
}

function proposal(plan) {
  if (plan.isPending) return html("p", { class: "quiet" }, "Searching for the cheapest plan…");
  if (plan.problem) return problemText(plan.problem);
  const warnings = Object.entries(SHORTFALLS)
    .filter(([key]) => plan[key].length)
    .map(([key, title]) => html("p", { class: "warning" }, `${title}: ${plan[key].join("; ")}.`));
  if (!plan.experiments.length) {
    const among = plan.over_budget.length ? "within the budget" : "on offer";
    const title = plan.goals_met ? "No further dataset is needed" : `No experiment ${among} proves a further goal`;
    return [html("h3", {}, title), warnings];
  }
  const line = ({ what, cost }) =>
    html("li", { class: "line" }, html("span", {}, what), html("small", {}, amount(cost)));
  return [
    html("h3", {}, `${counted(plan.experiments.length, "further dataset")}, at a cost of ${amount(plan.cost)}`),
    html(
      "p",
      { class: "quiet" },
      plan.optimal ? "No plan is cheaper." : `No plan costs less than ${amount(plan.lower_bound)}.`,
    ),
    html("ul", { class: "lines" }, plan.experiments.map(line)),
    warnings,
  ];
}

function render() {
  const plan = isCurrent(state.plan) ? state.plan : null;
  const hadFocus = document.activeElement?.matches("#find-plan, #stop-plan, #add-plan");
  const next = plan?.isPending ? "stop-plan" : plan?.experiments?.length ? "add-plan" : "find-plan";
  for (const id of ["find-plan", "stop-plan", "add-plan"]) byId(id).hidden = id !== next;
  if (hadFocus) byId(next).focus();
  byId("find-plan").disabled = latentNames().length < 2;
  byId("clear-goals").hidden = !goalPairs().length;
  show(byId("plan-body"), plan ? proposal(plan) : state.map && goals());
}

function search() {
  const budget = byId("budget");
  if (budget.reportValidity()) inTurn(() => findPlan(budget.value === "" ? null : Number(budget.value)));
}

byId("find-plan").onclick = search;
byId("stop-plan").onclick = dropPlan;
byId("budget").oninput = dropPlan;
// Not `onkeydown`, which swallows the key when its handler gives false.
byId("budget").addEventListener("keydown", ({ key }) => key === "Enter" && search());
byId("add-plan").onclick = () => edit("plan", "add_experiments", state.plan.addition);
byId("clear-goals").onclick = () => setGoal(false);

watch(() => [state.plan, isCurrent(state.plan), state.map, state.study], render);
