// Each table of the class "sorted" sorts by any column. A long one also gets a filter, and shows its first rows.
const NUMBER = /^[+-]?\d+\.?\d*(e[+-]?\d+)?/;
const collator = new Intl.Collator(undefined, { numeric: true });

function keyOf(cell) {
  const text = (cell.dataset.key ?? cell.textContent).trim();
  const number = cell.matches("th, .name") ? null : text.replace("−", "-").match(NUMBER);
  return number ? Number(number[0]) : text;
}

function sort(table, header) {
  const keyed = [...table.tBodies[0].rows].map((row) => [keyOf(row.cells[header.cellIndex]), row]);
  const isNumeric = keyed.some(([key]) => typeof key === "number");
  const first = isNumeric && !header.matches(".rising") ? "descending" : "ascending";
  const order = { ascending: "descending", descending: "ascending" }[header.ariaSort] ?? first;
  const sign = order === "ascending" ? 1 : -1;
  const isGap = (key) => (isNumeric ? typeof key !== "number" : key === "");
  keyed.sort(([a], [b]) => isGap(a) - isGap(b) || sign * (isNumeric ? a - b : collator.compare(a, b)) || 0);
  table.tBodies[0].append(...keyed.map(([, row]) => row));
  for (const other of table.tHead.rows[0].cells) other.ariaSort = other === header ? order : null;
}

function enliven(table) {
  const frame = table.closest(".sheet");
  const [filter, minor, more] = ["input[type=search]", "input[type=checkbox]", ".more"].map((s) => frame.querySelector(s));
  const names = (row) => [...row.querySelectorAll("th, .name")].map((cell) => cell.textContent).join(" ").toLowerCase();
  let most = Number(frame.dataset.most);

  function refresh() {
    const words = filter?.value.toLowerCase().split(/\s+/) ?? [];
    let found = 0;
    for (const row of table.tBodies[0].rows) {
      const matches = (minor?.checked || !row.matches(".minor")) && words.every((word) => names(row).includes(word));
      row.hidden = !matches || ++found > most;
    }
    more.hidden = found > 0 && found <= most;
    more.disabled = found === 0;
    more.textContent = found ? `Show all ${found.toLocaleString("en")} rows` : "No row has that name";
  }

  for (const button of table.tHead.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      sort(table, button.closest("th"));
      refresh();
    });
  }
  frame.addEventListener("input", refresh);
  more.addEventListener("click", () => {
    most = Infinity;
    refresh();
  });
  refresh();
}

document.querySelectorAll("table.sorted").forEach(enliven);
