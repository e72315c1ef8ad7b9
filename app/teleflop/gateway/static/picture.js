// Asks the service for an array's picture, and spells the values in one.

import { digitsFor, exact, number, powerOfTen } from "./numbers.js";

export const NOTHING_FINITE = 1;
export const NAN = 2;
export const PLUS_INFINITY = 4;
export const MINUS_INFINITY = 8;

export const isMap = (picture) => ["heat_map", "spy", "image"].includes(picture.kind);
export const isLog = (picture) => picture.view === "log_magnitude";

/** `get` fetches a path. A colour image is a picture whose `planes` are red, green and blue. */
export async function pictureOf(get, array, { channels }, query) {
  const queries = channels?.map((channel) => ({ ...query, channel })) ?? [query];
  const planes = await Promise.all(
    queries.map((each) => get(`v1/arrays/${array.ref}/picture?${new URLSearchParams(each)}`)),
  );
  const picture = { ...planes[0], dtype: array.dtype };
  if (planes.length === 1) return picture;
  for (const tally of ["nans", "positive_infinities", "negative_infinities"]) {
    picture[tally] = planes.reduce((sum, plane) => sum + plane[tally], 0);
  }
  return { ...picture, kind: "image", planes };
}

/** The cell of a plane at a place in the picture. Sampling may have left its grid another. */
export const cellIn = (plane, picture, x, y) =>
  Math.floor((y * picture.cell_rows) / plane.cell_rows) * plane.width +
  Math.floor((x * picture.cell_columns) / plane.cell_columns);

export const finiteCells = ({ flags }) =>
  [...flags.keys()].filter((cell) => !(flags[cell] & NOTHING_FINITE));

/** The least and the greatest finite value, or null where there is none. */
export function extremes(picture) {
  let [least, most] = [Infinity, -Infinity];
  for (const plane of picture.planes ?? [picture]) {
    for (const cell of finiteCells(plane)) {
      least = Math.min(least, plane.low[cell]);
      most = Math.max(most, plane.high[cell]);
    }
  }
  return least <= most ? [least, most] : null;
}

/** A value of the picture in the array's own units: in full, or with so many digits. */
export function spell(picture, value, digits = 17) {
  if (isLog(picture)) return powerOfTen(value, digits, picture.dtype);
  const [full, short] = [exact(value, picture.dtype), number(value, digits)];
  const isHeld = !/int/.test(picture.dtype) || Number.isSafeInteger(value);
  const isNoWorse = full.length <= short.length || Number(full) === Number(short);
  return digits === 17 || (isHeld && isNoWorse) ? full : short;
}

/** Values that stand together, each with the digits that it takes to tell them apart. */
export function spellApart(picture, values, leastDigits) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const size = Math.max(-low, high);
  const spread = isLog(picture) ? (high - low) * Math.LN10 : high / size - low / size;
  const digits = digitsFor(spread, leastDigits);
  return [...new Set(values.map((value) => spell(picture, value, digits)))];
}
