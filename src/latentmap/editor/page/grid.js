// A grid of cells with a head for each row and column. Of a large one, only the cells near the visible ones exist.
import { ARROW_STEPS, clamped, html } from "./dom.js";
import { gridSizes } from "./grid-sizes.js";
import { SparseChildren } from "./sparse-children.js";

const WHOLE_UP_TO = 30; // rows or columns
const SPARE = 5; // rows or columns on each side of the visible ones
const PAGE = 10; // rows
const HEAD = -1; // the column of the rows' heads

/**
 * `render` takes {columns, rows, rowHeights: [least, most]}. A row is {name, note, look, cell(column)}, and `cell`
 * gives {look, sign, word, label, isSelected}. A row without `cell` is a heading.
 */
export class Grid {
  #content = { columns: [], rows: [], rowHeights: [0, 0] };
  #active = [0, 0];
  #header = html("div", { role: "row", class: "column-heads" });
  #body = html("div", { role: "rowgroup" });
  #rows = new SparseChildren(this.#body, rowElement);
  #sizes = null;

  /** `onCell(row, column)` is called on a click or Enter. Heads can be reached only if there is an `onHead(row)`. */
  constructor(element, { onCell, onHead }) {
    Object.assign(this, { element, onCell, onHead });
    element.setAttribute("role", "grid");
    element.append(this.#header, this.#body);
    element.addEventListener("scroll", () => this.#fill());
    element.addEventListener("focusin", (event) => this.#focused(event));
    element.addEventListener("click", ({ target }) => this.#placeOf(target) && this.#activate());
    element.addEventListener("keydown", (event) => this.#pressed(event));
    new ResizeObserver(() => this.render(this.#content)).observe(element.parentElement);
  }

  /** The [row, column] that the keyboard is at. */
  get active() {
    return this.#active;
  }

  render(content) {
    const { columns, rows } = content;
    if (JSON.stringify(columns) !== JSON.stringify(this.#content.columns)) this.#nameColumns(columns);
    this.#content = content;
    const [row, column] = this.#active;
    const isStillThere = rows[row]?.cell && column < columns.length;
    if (!isStillThere) this.#active = [0, columns.length || !rows.length ? 0 : HEAD];
    this.element.setAttribute("aria-rowcount", rows.length + 1);
    this.element.setAttribute("aria-colcount", columns.length + 1);
    this.#sizes = gridSizes(content, this.element);
    this.#resize();
    this.#fill();
  }

  reveal(row, column = this.#active[1]) {
    this.#active = [row, column];
    this.#fill();
    this.#activeElement()?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #nameColumns(columns) {
    const heads = columns.map((name) => html("div", { role: "columnheader", title: name }, html("span", {}, name)));
    this.#header.replaceChildren(html("div", { role: "columnheader", class: "corner" }), ...heads);
  }

  #resize() {
    const { columns, rows } = this.#content;
    const { headWidth, headHeight, cellWidth, rowHeight, isUpright } = this.#sizes;
    const sizes = {
      "head-width": headWidth,
      "head-height": headHeight,
      "cell-width": cellWidth,
      "row-height": rowHeight,
    };
    for (const [name, size] of Object.entries(sizes)) this.element.style.setProperty(`--${name}`, `${size}px`);
    this.element.classList.toggle("upright", isUpright);
    this.#body.style.width = `${headWidth + columns.length * cellWidth}px`;
    this.#body.style.height = `${rows.length * rowHeight}px`;
  }

  #fill() {
    const { columns, rows } = this.#content;
    const { scrollTop, scrollLeft, clientHeight, clientWidth } = this.element;
    const shownRows = nearView(rows, scrollTop, clientHeight, this.#sizes.rowHeight, this.#active[0]);
    const shownColumns = nearView(columns, scrollLeft, clientWidth, this.#sizes.cellWidth, this.#active[1]);
    this.#rows.keepOnly(shownRows);
    for (const row of shownRows) this.#fillRow(row, rows[row].cell ? shownColumns : []);
  }

  #fillRow(row, columns) {
    const { name, note = "", look = "", cell } = this.#content.rows[row];
    const boxes = this.#rows.get(row).boxes;
    const tabIndex = (column) => (row === this.#active[0] && column === this.#active[1] ? 0 : -1);
    boxes.keepOnly([HEAD, ...columns]);
    assign(boxes.get(HEAD), { className: look, title: name, tabIndex: tabIndex(HEAD) });
    assign(boxes.get(HEAD).firstChild, { textContent: name });
    assign(boxes.get(HEAD).lastChild, { textContent: note });
    for (const column of columns) {
      const { look, sign, word = sign, label, isSelected = false } = cell(column);
      const textContent = this.#sizes.isWordy ? word : sign;
      assign(boxes.get(column), { className: `cell ${look}`, textContent, title: label, ariaLabel: label });
      assign(boxes.get(column), { ariaSelected: String(isSelected), tabIndex: tabIndex(column) });
    }
  }

  #activeElement() {
    return this.#rows.get(this.#active[0])?.boxes.get(this.#active[1]);
  }

  #goTo(row, column) {
    this.reveal(row, column);
    this.#activeElement().focus();
  }

  #activate() {
    const [row, column] = this.#active;
    if (column === HEAD) this.onHead(row);
    else this.onCell(row, column);
  }

  /** The [row, column] of an element, if that is a place where something can be done. */
  #placeOf(element) {
    const box = element.closest("[data-column]");
    if (!box) return null;
    const row = Number(box.parentElement.dataset.row);
    const column = Number(box.dataset.column);
    return this.#content.rows[row].cell && (column !== HEAD || this.onHead) ? [row, column] : null;
  }

  #focused({ target }) {
    const place = this.#placeOf(target);
    if (!place) return;
    this.#activeElement()?.setAttribute("tabindex", -1);
    this.#active = place;
    target.tabIndex = 0;
  }

  #pressed(event) {
    const { columns, rows } = this.#content;
    if (!this.#placeOf(event.target)) return;
    const leaps = { Home: [-Infinity, 0], End: [Infinity, 0], PageUp: [0, -PAGE], PageDown: [0, PAGE] };
    const step = ARROW_STEPS[event.key] ?? leaps[event.key];
    if (step) {
      let row = clamped(this.#active[0] + step[1], 0, rows.length - 1);
      if (!rows[row].cell) row += Math.sign(step[1]); // past a heading
      if (rows[row]) this.#goTo(row, clamped(this.#active[1] + step[0], this.onHead ? HEAD : 0, columns.length - 1));
    } else if (event.key === "Enter" || event.key === " ") {
      this.#activate();
    } else {
      return;
    }
    event.preventDefault();
  }
}

/** Leaves alone what is right already, which spares the browser its layout. */
function assign(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (element[name] !== value) element[name] = value;
  }
}

/** The places in `things`, each `size` long, that are in or near the view, and the `active` one. */
function nearView(things, scrolled, extent, size, active) {
  const [first, last] = [scrolled / size - SPARE, (scrolled + extent) / size + SPARE];
  const isWanted = (place) => things.length <= WHOLE_UP_TO || (first <= place && place <= last) || place === active;
  return [...things.keys()].filter(isWanted);
}

function rowElement(row) {
  const element = html("div", { role: "row", "aria-rowindex": row + 2, "data-row": row });
  element.style.top = `calc(${row} * var(--row-height))`;
  element.boxes = new SparseChildren(element, boxElement);
  return element;
}

function boxElement(column) {
  const attributes = { tabindex: -1, "aria-colindex": column + 2, "data-column": column };
  if (column === HEAD) return html("div", { role: "rowheader", ...attributes }, html("span"), html("small"));
  const element = html("div", { role: "gridcell", ...attributes });
  element.style.gridColumn = column + 2;
  return element;
}
