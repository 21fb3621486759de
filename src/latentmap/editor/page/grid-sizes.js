// How large a grid's cells and heads are, so that it fills its panel where it can. All sizes are in pixels.
import { clamped, textWidth } from "./dom.js";

const NAME_PIXELS = 12;
const PADDING = 14;
const HEAD = { widest: 150, tallest: 76, ofHeight: 0.28 }; // a tall panel has room for more
const CELL = {
  narrowest: 18,
  upright: 34, // the widest under names that stand upright
  wordy: 44, // holds a short word
  legible: 60, // holds enough of any name
  widest: 76,
};

const widest = (texts) => Math.max(0, ...texts.map((text) => textWidth(text, NAME_PIXELS))) + PADDING;

export function gridSizes({ columns, rows, rowHeights }, { offsetWidth, offsetHeight }) {
  const headWidth = Math.min(widest(rows.map(({ name, note }) => (note ? `${name}   ${note}` : name))), HEAD.widest);
  const nameWidth = widest(columns);
  const room = Math.floor((offsetWidth - headWidth - PADDING) / Math.max(columns.length, 1));
  const isUpright = room < Math.min(nameWidth - PADDING / 2, CELL.legible);
  const cellWidth = clamped(room, CELL.narrowest, isUpright ? CELL.upright : Math.max(CELL.widest, nameWidth));
  const tallest = clamped(Math.round(HEAD.ofHeight * offsetHeight), HEAD.tallest, HEAD.widest);
  const headHeight = isUpright ? Math.min(nameWidth, tallest) : 2 * NAME_PIXELS;
  const rowHeight = clamped(Math.floor((offsetHeight - headHeight) / Math.max(rows.length, 1)), ...rowHeights);
  return { headWidth, headHeight, cellWidth, rowHeight, isUpright, isWordy: cellWidth >= CELL.wordy };
}
