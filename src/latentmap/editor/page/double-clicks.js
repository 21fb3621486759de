// A double click on a control is one action, although the first click may put something else under the pointer.

const CONTROLS = "button, label, input, select, textarea, svg, [data-column]";

let firstControl = null;
let isStray = false;

/** Whether the button is down for the second half of a double click that was meant for something else. */
export const isStrayClick = () => isStray;

function pressed({ target, detail }) {
  const control = target.closest(CONTROLS);
  if (detail <= 1) firstControl = control;
  isStray = detail > 1 && (control !== firstControl || Boolean(control?.matches("button:not([data-repeats])")));
}

function dropIfStray(event) {
  if (!isStray || !event.detail) return; // a click by the keyboard has no count
  event.preventDefault();
  event.stopImmediatePropagation();
}

const FIRST = { capture: true };
addEventListener("pointerdown", () => (isStray = false), FIRST);
addEventListener("mousedown", pressed, FIRST);
for (const type of ["mousedown", "click", "dblclick"]) addEventListener(type, dropIfStray, FIRST);
