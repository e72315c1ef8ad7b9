// A plot with its axes and its key, and a cursor that reads out a cell by pointer or arrow keys.

import { each, h, setText } from "./dom.js";
import { count } from "./format.js";
import * as pictures from "./picture.js";
import { plot } from "./plot.js";

const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NAMES = { line: "Line", heat_map: "Heat map", image: "Image", spy: "Spy plot" };
const HINT = "Point at the picture, or use the arrow keys, to read a value.";

/** Cells are square, unless that would leave a sliver. */
const aspectOf = (rows, columns) => Math.min(Math.max(columns / rows, 0.75), 4);

/** The cells to ask for: fewer than pixels, or the browser would drop some, and a spike with them. */
export function cellsFor({ axes, channels }, outerWidth) {
  const room = Math.max(outerWidth - 170, 100); // The rest is padding, labels and the key.
  const [rows, columns] = axes.map(([, length]) => length);
  if (!rows || !columns) return { width: Math.min(room, 1024) };
  const aspect = aspectOf(rows, columns);
  const height =
    Math.min(room / aspect, 0.45 * innerHeight, 384) / (channels?.length > 1 ? 1 : 1.5);
  return { width: Math.min(Math.ceil(height * aspect), 1024), height: Math.ceil(height) };
}

export function figure(picture) {
  const { width, height, rows, columns } = picture;
  const { element: drawing, range, colours } = plot(picture);
  const isMap = pictures.isMap(picture);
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
  const values = pictures.spellApart(picture, levels, 3);
  const parts = [area, ends("across", ["0", count(columns - 1)]), readout];
  if (!isMap) return h("figure.figure", ends("down", values), parts);
  const style = `--aspect: ${aspectOf(rows, columns)}; --ramp: ${colours}`;
  const key = [h("i.ramp", { hidden: !range }), ends("key", values)];
  return h("figure.figure.map", { style }, ends("down", ["0", count(rows - 1)]), parts, key);
}

function readCell(picture, x, y) {
  const span = (index, step, length) =>
    step === 1 ? index : `${index * step}:${Math.min((index + 1) * step, length)}`;
  const place = [span(x, picture.cell_columns, picture.columns)];
  if (pictures.isMap(picture)) place.unshift(span(y, picture.cell_rows, picture.rows));
  const read = (plane) => valuesIn({ ...picture, ...plane }, pictures.cellIn(plane, picture, x, y));
  const colours = picture.planes?.map((plane, index) => `${"RGB"[index]} ${read(plane)}`);
  return `[${place.join(", ")}]  ${colours?.join("  ") ?? read(picture)}`;
}

function valuesIn(picture, cell) {
  const has = (flag) => picture.flags[cell] & flag;
  const ends = [picture.low[cell], picture.high[cell]].map((end) => pictures.spell(picture, end));
  const found = [
    !has(pictures.NOTHING_FINITE) && [...new Set(ends)].join(" to "),
    has(pictures.NAN) && "NaN",
    has(pictures.PLUS_INFINITY) && "Infinity",
    has(pictures.MINUS_INFINITY) && (pictures.isLog(picture) ? "0" : "-Infinity"),
  ];
  return found.filter(Boolean).join(", ") || (picture.kind === "spy" ? "no entries" : "not read");
}
