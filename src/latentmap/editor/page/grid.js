// A grid of cells with a head for each row and column. Of a large one, only the cells near the visible ones exist.
import { ARROW_STEPS, clamped, html } from "./dom.js";
import { gridSizes } from "./grid-sizes.js";
import { SparseChildren } from "./sparse-children.js";

const WHOLE_UP_TO = 30; // rows or columns
const SPARE = 5; // rows or columns on each side of the visible ones
const PAGE = 10; // rows
export const HEAD = -1; // the column of the rows' heads, and the row of the columns'

/**
 * `render` takes {columns, rows, rowHeights: [least, most], columnLook(name)}. A row is {name, note, look,
 * cell(column)}, and `cell` gives {look, sign, word, label, isSelected}. A row without `cell` is a heading.
 */
export class Grid {
  #content = { columns: [], rows: [], rowHeights: [0, 0] };
  #active = [0, 0];
  #header = html("div", { role: "row", class: "column-heads", "data-row": HEAD });
  #body = html("div", { role: "rowgroup" });
  #rows = new SparseChildren(this.#body, rowElement);
  #heads = [];
  #sizes = null;

  /** `onCell(row, column)` is called on a click or Enter. Heads can be reached only if there is an `onHead` like it. */
  constructor(element, { onCell, onHead }) {
    Object.assign(this, { element, onCell, onHead });
    element.setAttribute("role", "grid");
    element.append(this.#header, this.#body);
    element.addEventListener("scroll", () => this.#fill());
    element.addEventListener("focusin", (event) => this.#focused(event));
    element.addEventListener("click", ({ target }) => this.placeOf(target) && this.#activate(...this.placeOf(target)));
    element.addEventListener("keydown", (event) => this.#pressed(event));
    new ResizeObserver(() => this.render(this.#content)).observe(element.parentElement);
  }

  /** The [row, column] that the keyboard is at. */
  get active() {
    return this.#active;
  }

  get headWidth() {
    return this.#sizes.headWidth;
  }

  focus() {
    this.#activeElement()?.focus();
  }

  render(content) {
    const { columns, rows } = content;
    if (JSON.stringify(columns) !== JSON.stringify(this.#content.columns)) this.#nameColumns(columns);
    this.#content = content;
    this.#active = [this.#active[0], Math.min(this.#active[1], columns.length - 1)];
    if (!this.#isPlace(...this.#active)) this.#active = [0, columns.length || !rows.length ? 0 : HEAD];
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
    const hadFocus = this.#header.contains(document.activeElement);
    const head = (name, column) =>
      html("div", { role: "columnheader", title: name, "data-column": column }, html("span", {}, name));
    this.#heads = columns.map(head);
    this.#header.replaceChildren(html("div", { role: "columnheader", class: "corner" }), ...this.#heads);
    if (hadFocus) queueMicrotask(() => this.focus());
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
    if (this.onHead) for (const column of columns.keys()) this.#fillHead(column);
    this.#rows.keepOnly(shownRows);
    for (const row of shownRows) this.#fillRow(row, rows[row].cell ? shownColumns : []);
  }

  #tabIndex(row, column) {
    return row === this.#active[0] && column === this.#active[1] ? 0 : -1;
  }

  #fillHead(column) {
    const { columns, columnLook } = this.#content;
    assign(this.#heads[column], { className: columnLook(columns[column]) });
    this.#heads[column].tabIndex = this.#tabIndex(HEAD, column);
  }

  #fillRow(row, columns) {
    const { name, note = "", look = "", cell } = this.#content.rows[row];
    const boxes = this.#rows.get(row).boxes;
    const tabIndex = (column) => this.#tabIndex(row, column);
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
    const [row, column] = this.#active;
    return row === HEAD ? this.#heads[column] : this.#rows.get(row)?.boxes.get(column);
  }

  #goTo(row, column) {
    this.reveal(row, column);
    this.focus();
  }

  #activate(row, column) {
    if (row === HEAD || column === HEAD) this.onHead(row, column);
    else this.onCell(row, column);
  }

  /** The [row, column] of an element, if that is a place where something can be done. */
  placeOf(element) {
    const box = element?.closest("[data-column]");
    if (!box || !this.element.contains(box)) return null;
    const row = Number(box.parentElement.dataset.row);
    const column = Number(box.dataset.column);
    return this.#isPlace(row, column) ? [row, column] : null;
  }

  #isPlace(row, column) {
    if (row === HEAD) return this.onHead && column !== HEAD;
    return this.#content.rows[row]?.cell && (column !== HEAD || this.onHead);
  }

  #focused({ target }) {
    const place = this.placeOf(target);
    if (!place) return;
    this.#activeElement()?.setAttribute("tabindex", -1);
    this.#active = place;
    target.tabIndex = 0;
  }

  #pressed(event) {
    const { columns, rows } = this.#content;
    if (!this.placeOf(event.target)) return;
    const leaps = { Home: [-Infinity, 0], End: [Infinity, 0], PageUp: [0, -PAGE], PageDown: [0, PAGE] };
    const step = ARROW_STEPS[event.key] ?? leaps[event.key];
    if (step) {
      const first = this.onHead ? HEAD : 0;
      let row = clamped(this.#active[0] + step[1], first, rows.length - 1);
      if (row !== HEAD && !rows[row].cell) row += Math.sign(step[1]); // past a heading
      const column = clamped(this.#active[1] + step[0], first, columns.length - 1);
      if (this.#isPlace(row, column)) this.#goTo(row, column);
    } else if (event.key === "Enter" || event.key === " ") {
      this.#activate(...this.#active);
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
