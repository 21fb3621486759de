const buttons = [...document.querySelectorAll("#matrix button")];
const reasonOf = (button) => document.getElementById(button.getAttribute("aria-controls"));
const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function choose(chosen) {
  for (const button of buttons) {
    button.setAttribute("aria-pressed", button === chosen);
    button.tabIndex = button === chosen ? 0 : -1;
    reasonOf(button).hidden = button !== chosen;
  }
}

function neighbour(button, [down, right]) {
  const rows = button.closest("table").rows;
  let row = button.closest("tr").rowIndex;
  let column = button.parentElement.cellIndex;
  for (let step = 0; step < 2; step++) { // the second step skips the diagonal
    const found = rows[(row += down)]?.cells[(column += right)]?.querySelector("button");
    if (found) return found;
  }
  return button;
}

for (const button of buttons) {
  button.addEventListener("click", () => choose(button));
  button.addEventListener("keydown", (event) => {
    if (!(event.key in moves)) return;
    event.preventDefault();
    const next = neighbour(button, moves[event.key]);
    choose(next);
    next.focus();
  });
}
// The first reason is that of the first goal.
const firstReason = document.querySelector("#reasons article");
choose(buttons.find((button) => reasonOf(button) === firstReason));
