// Pairs as a list under a title. A click on one selects it in the map.
import { byId, html } from "../dom.js";
import { state, update } from "../state.js";

const MOST_LISTED = 40;
const WORDS = { disentangled: "proved", fragile: "proved, but fragile" };

export function pairList(title, pairs) {
  const unlisted = pairs.length - MOST_LISTED;
  return (
    pairs.length > 0 && [
      html("h3", {}, title),
      html("ul", { class: "lines" }, pairs.slice(0, MOST_LISTED).map(line)),
      unlisted > 0 && html("p", { class: "quiet" }, `The map shows ${unlisted.toLocaleString("en")} more.`),
    ]
  );
}

function line(pair) {
  const status = state.map.status(...pair) ?? "";
  const parts = [html("span", {}, pair.join(" from ")), html("small", {}, WORDS[status] ?? status)];
  const button = html("button", { class: "line" }, parts);
  button.onclick = () => {
    byId("reason-body").focus(); // the reasons may take this list's place
    update({ pair });
  };
  return html("li", { class: status }, button);
}
