// A grid of cells with a head for each row and column. Only rows near the visible ones exist, so size costs little.
import { ARROW_STEPS, clamped, html, textWidth } from "./dom.js";

const NAME_PIXELS = 12;
const NAME_PADDING = 14;
const WIDEST_HEAD = 150;
const TALLEST_HEAD = 76;
const CELL = { narrowest: 18, upright: 34, widest: 76, wordy: 44, legible: 60 };
const SPARE_ROWS = 12;
const HEAD = -1; // the column of the rows' heads

/**
 * `render` takes {columns, rows, rowHeights: [least, most]}. A row is {name, note, look, cell(column)}, and `cell`
 * gives {look, sign, word, label, isSelected}. A row without `cell` is a heading.
 */
export class Grid {
  #content = { columns: [], rows: [], rowHeights: [0, 0] };
  #shown = new Map();
  #active = [0, 0];
  #header = html("div", { role: "row", class: "column-heads" });
  #body = html("div", { role: "rowgroup" });
  #rowHeight = 0;
  #isWordy = false;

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
    const { columns, rows } = (this.#content = content);
    const [row, column] = this.#active;
    const isStillThere = rows[row]?.cell && column < columns.length;
    if (!isStillThere) this.#active = [0, columns.length || !rows.length ? 0 : HEAD];
    this.element.setAttribute("aria-rowcount", rows.length + 1);
    const heads = columns.map((name) => html("div", { role: "columnheader", title: name }, html("span", {}, name)));
    this.#header.replaceChildren(html("div", { role: "columnheader", class: "corner" }), ...heads);
    this.#measure();
    this.#fill();
  }

  reveal(row, column = this.#active[1]) {
    this.#active = [row, column];
    this.#fill();
    this.#activeElement()?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #measure() {
    const { columns, rows, rowHeights } = this.#content;
    const widest = (texts) => Math.max(0, ...texts.map((text) => textWidth(text, NAME_PIXELS))) + NAME_PADDING;
    const headWidth = Math.min(widest(rows.map(({ name, note }) => (note ? `${name}   ${note}` : name))), WIDEST_HEAD);
    const room = Math.floor((this.element.offsetWidth - headWidth - NAME_PADDING) / Math.max(columns.length, 1));
    const namesFit = Math.min(widest(columns) - NAME_PADDING / 2, CELL.legible) <= room;
    const widestCell = namesFit ? Math.max(CELL.widest, widest(columns)) : CELL.upright;
    const cellWidth = clamped(room, CELL.narrowest, widestCell);
    const headHeight = namesFit ? 2 * NAME_PIXELS : Math.min(widest(columns), TALLEST_HEAD);
    const fittingHeight = Math.floor((this.element.offsetHeight - headHeight - 2) / Math.max(rows.length, 1));
    this.#rowHeight = clamped(fittingHeight, ...rowHeights);
    this.#isWordy = cellWidth >= CELL.wordy;
    this.element.classList.toggle("upright", !namesFit);
    const sizes = { "head-width": headWidth, "head-height": headHeight, "cell-width": cellWidth };
    this.element.style.setProperty("--row-height", `${this.#rowHeight}px`);
    for (const [name, pixels] of Object.entries(sizes)) this.element.style.setProperty(`--${name}`, `${pixels}px`);
    this.#body.style.height = `${rows.length * this.#rowHeight}px`;
  }

  /** Elements are reused, so that the focus, and a click that has begun, survive a change. */
  #fill() {
    const { rows } = this.#content;
    const first = this.element.scrollTop / this.#rowHeight - SPARE_ROWS;
    const last = (this.element.scrollTop + this.element.clientHeight) / this.#rowHeight + SPARE_ROWS;
    const wanted = new Set([...rows.keys()].filter((row) => (first <= row && row <= last) || row === this.#active[0]));
    for (const [row, element] of this.#shown) {
      if (wanted.has(row)) continue;
      element.remove();
      this.#shown.delete(row);
    }
    let previous = null;
    for (const row of wanted) {
      if (!this.#shown.has(row)) {
        this.#shown.set(row, html("div", { role: "row", "aria-rowindex": row + 2, "data-row": row }));
        this.#body.insertBefore(this.#shown.get(row), previous ? previous.nextSibling : this.#body.firstChild);
      }
      previous = this.#shown.get(row);
      this.#fillRow(previous, row);
    }
  }

  #fillRow(element, row) {
    const { name, note = "", look = "", cell } = this.#content.rows[row];
    const count = cell ? this.#content.columns.length : 0;
    if (!element.firstChild) element.append(html("div", { role: "rowheader", tabindex: -1 }, html("span"), html("small")));
    while (element.children.length <= count) element.append(html("div", { role: "gridcell", tabindex: -1 }));
    while (element.children.length > count + 1) element.lastChild.remove();
    element.style.top = `${row * this.#rowHeight}px`;
    const [head, ...cells] = element.children;
    const tabIndex = (column) => (row === this.#active[0] && column === this.#active[1] ? 0 : -1);
    assign(head, { className: look, title: name, tabIndex: tabIndex(HEAD) });
    assign(head.firstChild, { textContent: name });
    assign(head.lastChild, { textContent: note });
    cells.forEach((box, column) => {
      const { look, sign, word = sign, label, isSelected = false } = cell(column);
      const textContent = this.#isWordy ? word : sign;
      assign(box, { className: `cell ${look}`, textContent, title: label, ariaLabel: label });
      assign(box, { ariaSelected: String(isSelected), tabIndex: tabIndex(column) });
    });
  }

  #activeElement() {
    return this.#shown.get(this.#active[0])?.children[this.#active[1] + 1];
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
    const box = element.closest("[data-row] > div");
    if (!box) return null;
    const row = Number(box.parentElement.dataset.row);
    const column = [...box.parentElement.children].indexOf(box) - 1;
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
    const leaps = { Home: [-Infinity, 0], End: [Infinity, 0], PageUp: [0, -SPARE_ROWS], PageDown: [0, SPARE_ROWS] };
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
