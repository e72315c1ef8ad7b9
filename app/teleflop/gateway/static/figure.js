// A plot with its axes and its key, and a cursor that reads out a cell by pointer or arrow keys.

import { each, h, setText } from "./dom.js";
import { count, isSparse } from "./format.js";
import * as plots from "./plot.js";

const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NAMES = { line: "Line", heat_map: "Heat map", spy: "Spy plot" };
const HINT = "Point at the picture, or use the arrow keys, to read a value.";

/** Cells are square, unless that would leave a sliver. */
const aspectOf = (rows, columns) => Math.min(Math.max(columns / rows, 0.75), 4);

/** The cells to ask for: fewer than pixels, or the browser would drop some, and a spike with them. */
export function cellsFor(array, outerWidth) {
  const room = Math.max(outerWidth - 170, 100); // The rest is padding, labels and the key.
  const [rows, columns] = array.shape.filter((length) => length !== 1 || isSparse(array)).slice(-2);
  if (!rows || !columns) return { width: Math.min(room, 1024) };
  const aspect = aspectOf(rows, columns);
  const height = Math.min(room / aspect, 0.45 * innerHeight, 384) / 1.5;
  return { width: Math.ceil(height * aspect), height: Math.ceil(height) };
}

export function figure(picture) {
  const { width, height, rows, columns } = picture;
  const { element: drawing, range, colours } = plots.plot(picture);
  const isMap = plots.isMap(picture);
  const cell = `width: ${100 / width}%; height: ${100 / height}%`;
  const cursor = h("i.cursor", { hidden: true, style: cell });
  const readout = h("figcaption.mono.muted", { ariaLive: "polite" }, HINT);
  const ariaLabel = `${NAMES[picture.kind]} of the array`;
  const area = h("div.area", { tabIndex: 0, role: "img", ariaLabel }, drawing, cursor);

  let at = [-1, 0];
  function point(x, y) {
    const within = (value, length) => Math.min(Math.max(Math.floor(value), 0), length - 1);
    at = [within(x, width), within(y, height)];
    cursor.style.left = `${(100 * at[0]) / width}%`;
    cursor.style.top = `${(100 * at[1]) / height}%`;
    cursor.hidden = false;
    setText(readout, readCell(picture, ...at));
  }
  area.onpointermove = area.onpointerdown = ({ clientX, clientY }) => {
    const box = area.getBoundingClientRect();
    point(((clientX - box.x) / box.width) * width, ((clientY - box.y) / box.height) * height);
  };
  area.onkeydown = (event) => {
    if (!(event.key in MOVES)) return;
    event.preventDefault();
    point(...MOVES[event.key].map((move, axis) => at[axis] + move * (event.shiftKey ? 10 : 1)));
  };

  const ends = (side, labels) => h(`div.axis.${side}`, each("span", labels));
  const [least, most] = range ?? [];
  const levels = !range ? [] : least === most ? [most] : [most, most / 2 + least / 2, least];
  const values = levels.map((level) => plots.spell(picture, level, 3));
  const parts = [area, ends("across", ["0", count(columns - 1)]), readout];
  if (!isMap) return h("figure.figure", ends("down", values), parts);
  const style = `--aspect: ${aspectOf(rows, columns)}; --ramp: ${colours}`;
  const key = [h("i.ramp", { hidden: !range }), ends("key", values)];
  return h("figure.figure.map", { style }, ends("down", ["0", count(rows - 1)]), parts, key);
}

function readCell(picture, x, y) {
  const cell = y * picture.width + x;
  const span = (index, step, length) =>
    step === 1 ? index : `${index * step}:${Math.min((index + 1) * step, length)}`;
  const place = [span(x, picture.cell_columns, picture.columns)];
  if (plots.isMap(picture)) place.unshift(span(y, picture.cell_rows, picture.rows));
  const has = (flag) => picture.flags[cell] & flag;
  const ends = [picture.low[cell], picture.high[cell]].map((end) => plots.spell(picture, end, 6));
  const found = [
    !has(plots.NOTHING_FINITE) && [...new Set(ends)].join(" to "),
    has(plots.NAN) && "NaN",
    has(plots.PLUS_INFINITY) && "Infinity",
    has(plots.MINUS_INFINITY) && (plots.isLog(picture) ? "0" : "-Infinity"),
  ];
  const nothing = picture.kind === "spy" ? "no entries" : "not read";
  return `[${place.join(", ")}]  ${found.filter(Boolean).join(", ") || nothing}`;
}
