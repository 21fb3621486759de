// The study's text, with a mark on the line that is broken, that the last edit changed, or of the selected row.
import { byId } from "../dom.js";
import { typed } from "../editing.js";
import { selectedRow, state, watch } from "../state.js";

const area = byId("text");
const LINE_PIXELS = parseFloat(getComputedStyle(area).lineHeight);
const mark = byId("line-mark");
let changedLine = null;

function renderText() {
  const lines = state.text.split("\n");
  byId("line-numbers").textContent = lines.map((_, place) => place + 1).join("\n");
  changedLine = null;
  if (area.value === state.text) return;
  const before = area.value.split("\n");
  const caret = area.selectionStart;
  const top = area.scrollTop;
  area.value = state.text;
  area.setSelectionRange(caret, caret);
  area.scrollTop = top;
  const isFirstText = before.length === 1;
  changedLine = isFirstText ? null : lines.findIndex((line, place) => line !== before[place]) + 1;
  if (changedLine) reveal(changedLine);
}

function reveal(line) {
  const top = (line - 1) * LINE_PIXELS;
  const isVisible = area.scrollTop <= top && top + 2 * LINE_PIXELS <= area.scrollTop + area.clientHeight;
  if (!isVisible) area.scrollTop = top - area.clientHeight / 2;
}

function renderMark() {
  const line = state.textProblem ? state.textProblem.line : (changedLine ?? selectedRow()?.line);
  mark.hidden = !line;
  mark.className = state.textProblem ? "broken" : "changed";
  mark.style.translate = `0 ${(line - 1) * LINE_PIXELS - area.scrollTop}px`;
  byId("line-numbers").style.translate = `0 ${-area.scrollTop}px`;
  area.setAttribute("aria-invalid", Boolean(state.textProblem));
}

area.oninput = () => typed(area.value);
area.onscroll = renderMark;

watch(() => [state.text], renderText);
watch(
  () => [state.textProblem],
  () => {
    if (state.textProblem?.line && document.activeElement !== area) reveal(state.textProblem.line);
  },
);
watch(
  () => [state.selectedRow],
  () => {
    if (!selectedRow()?.line || document.activeElement === area) return;
    changedLine = null;
    reveal(selectedRow().line);
  },
);
watch(() => [state.text, state.textProblem, selectedRow()], renderMark);
