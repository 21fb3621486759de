// Problems and notices, each in the panel that it is about.
import { html, show } from "../dom.js";
import { isCurrent, state, update, watch } from "../state.js";

const OFFLINE = {
  cause: "the editor’s server does not answer. The page goes on as soon as it does",
  fix: "if the command has ended, export a copy of the study, and start `latentmap design` again",
};

const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

export function problemText({ cause, fix, line }) {
  const placed = line ? `Line ${line}: ${cause}` : cause;
  return html("p", { class: "problem" }, html("b", {}, sentence(placed)), fix && ` ${sentence(`Fix: ${fix}`)}`);
}

function lastMessage({ problem, notices }) {
  if (!problem && !notices.length) return null;
  const close = html("button", { type: "button", class: "dismiss", "aria-label": "Dismiss" }, "×");
  close.onclick = () => update({ message: null });
  return [problem ? problemText(problem) : html("p", { class: "notice" }, notices.join(" ")), close];
}

const mapProblem = () => isCurrent(state.map) && state.map.problem;

function render() {
  const lasting = { file: state.isOffline && OFFLINE, text: state.textProblem, map: mapProblem() };
  for (const element of document.querySelectorAll("[data-messages]")) {
    const place = element.dataset.messages;
    if (lasting[place]) show(element, problemText(lasting[place]));
    else show(element, state.message?.place === place && lastMessage(state.message));
  }
  // An edit has to be written into the text, so none is offered while that is broken.
  for (const element of document.querySelectorAll("[data-edits]")) element.inert = !state.study || state.textProblem;
}

watch(() => [state.message, state.textProblem, state.isOffline, !state.study, mapProblem()], render);
