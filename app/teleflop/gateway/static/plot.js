// Draws a picture from the service: a line as SVG, and a map with a pixel for each cell.

import { h, svg } from "./dom.js";
import { MINUS_INFINITY, NAN, NOTHING_FINITE, PLUS_INFINITY } from "./picture.js";
import { cellIn, extremes, finiteCells, isLog } from "./picture.js";

// Lightness rises steadily along the first, and falls from the middle of the second.
const RISING = ["#1b1446", "#33428c", "#1f7f96", "#2fb58a", "#a5d86a", "#fbf3a5"];
const SIGNED = ["#17408b", "#5b9bd5", "#f4f3ef", "#e58a55", "#9c2a1c"];
export const NOT_FINITE_COLOUR = "#ff2fb3";
export const ZERO_COLOUR = "#07060f";

const ENTRY_COLOUR = "#1f7f96"; // It stands out in either theme.

/** Whether a cell holds NaN or infinity. In a log view, minus infinity is only a zero. */
const isMarked = (picture, cell) =>
  picture.flags[cell] & (NAN | PLUS_INFINITY | (isLog(picture) ? 0 : MINUS_INFINITY));

/** Maps [low, high] to [0, 1], even where high - low would overflow. */
function scale(low, high) {
  const unit = Math.max(Math.abs(low), Math.abs(high));
  if (low === high) return () => 0.5;
  return (value) => (value / unit - low / unit) / (high / unit - low / unit);
}

/** Gives the element, the range that it spans and, for a heat map, its colours. */
export const plot = (picture) =>
  (({ heat_map: heatMap, image, spy })[picture.kind] ?? line)(picture);

function line(picture) {
  const { low, high, flags, width } = picture;
  const range = extremes(picture);
  const share = scale(...(range ?? [0, 0]));
  const point = (cell, value) => `${cell + 0.5},${(100 * (1 - share(value))).toFixed(2)}`;
  const runs = [];
  for (const cell of finiteCells(picture)) {
    if (runs.at(-1)?.at(-1) === cell - 1) runs.at(-1).push(cell);
    else runs.push([cell]);
  }
  // Out along the highs and back along the lows: a band where a cell has many values.
  const band = (run) => [
    ...run.map((cell) => point(cell, high[cell])),
    ...run.toReversed().map((cell) => point(cell, low[cell])),
  ];
  const cells = [...flags.keys()];
  const dotted = picture.columns <= 40 && picture.cell_columns === 1 ? finiteCells(picture) : [];
  const zeros = cells.filter((cell) => isLog(picture) && flags[cell] & MINUS_INFINITY);
  const layers = {
    marks: cells.filter((cell) => isMarked(picture, cell)).map((cell) => `M${cell + 0.5},0v100`),
    zeros: zeros.map((cell) => `M${cell + 0.5},100v3`),
    band: runs.map((run) => `M${band(run).join(" ")}z`),
    dots: dotted.map((cell) => `M${point(cell, high[cell])}z`),
  };
  const element = svg(
    "svg",
    { class: "line", viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none" },
    Object.entries(layers).map(([name, d]) => svg("path", { class: name, d: d.join("") })),
  );
  return { element, range };
}

/** Of each cell's two extremes, the one that stands out: the further from what is usual. */
function standingOut(picture, cells) {
  const { low, high } = picture;
  if (isLog(picture)) return high;
  const middles = Float64Array.from(cells, (cell) => low[cell] / 2 + high[cell] / 2).sort();
  const usual = middles[middles.length >> 1];
  return high.map((most, cell) => (most - usual >= usual - low[cell] ? most : low[cell]));
}

/** Whether both signs matter. Rounding errors below zero do not. */
const isTwoSided = (least, most) => Math.min(-least, most) > Math.max(-least, most) / 20;

function heatMap(picture) {
  const { flags } = picture;
  const cells = finiteCells(picture);
  const values = standingOut(picture, cells);
  let range = extremes({ flags, low: values, high: values });
  const isSigned = !isLog(picture) && range && isTwoSided(...range);
  if (isSigned) range = [-1, 1].map((sign) => sign * Math.max(-range[0], range[1]));
  const colours = isSigned ? SIGNED : RISING;
  const [share, stops] = [scale(...(range ?? [0, 0])), colours.map(channels)];
  const zero = channels(ZERO_COLOUR);
  const element = canvas(picture, (cell) =>
    flags[cell] & NOTHING_FINITE ? zero : blend(stops, share(values[cell])),
  );
  return { element, range, colours };
}

/** Bytes and shares of 1 are colours as they stand. Any other range is stretched to fill. */
function image(picture) {
  const { width, planes, dtype } = picture;
  const [least, most] = extremes(picture) ?? [0, 1];
  const full = isLog(picture) || least < 0 ? null : dtype === "uint8" ? 255 : most <= 1 ? 1 : null;
  const [share, marked] = [full ? scale(0, full) : scale(least, most), channels(NOT_FINITE_COLOUR)];
  const element = canvas(picture, (cell) => {
    const colour = [0, 0, 0, 255];
    for (const [index, plane] of planes.entries()) {
      const at = cellIn(plane, picture, cell % width, Math.floor(cell / width));
      if (isMarked(plane, at)) return marked;
      if (!(plane.flags[at] & NOTHING_FINITE))
        colour[index] = 255 * share(plane.low[at] / 2 + plane.high[at] / 2);
    }
    return colour;
  });
  element.classList.toggle("photo", picture.cell_rows * picture.cell_columns > 1);
  return { element };
}

/** Where a sparse matrix has entries, whatever their values. */
function spy(picture) {
  const [entry, blank] = [channels(ENTRY_COLOUR), [0, 0, 0, 0]];
  const element = canvas(picture, (cell) =>
    picture.flags[cell] === NOTHING_FINITE ? blank : entry,
  );
  element.classList.add("spy");
  return { element };
}

function canvas(picture, colourOf) {
  const { width, height, flags } = picture;
  const [image, marked] = [new ImageData(width, height), channels(NOT_FINITE_COLOUR)];
  for (const cell of flags.keys())
    image.data.set(isMarked(picture, cell) ? marked : colourOf(cell), 4 * cell);
  const element = h("canvas.heat", { width, height });
  element.getContext("2d").putImageData(image, 0, 0);
  return element;
}

const channels = (hex) => [...hex.match(/\w\w/g).map((pair) => parseInt(pair, 16)), 255];

function blend(stops, share) {
  const place = share * (stops.length - 1);
  const index = Math.min(Math.floor(place), stops.length - 2);
  return stops[index].map((from, n) => from + (stops[index + 1][n] - from) * (place - index));
}
