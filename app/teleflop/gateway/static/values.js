// The values of a small array, exactly as the service wrote them.

import { MOST_BITS, abridged } from "./digits.js";
import { each, h } from "./dom.js";
import { isSparse, sizeOf } from "./format.js";

const MOST_VALUES = 144;

export const isReadable = (array) =>
  !isSparse(array) &&
  sizeOf(array) > 0 &&
  sizeOf(array) <= MOST_VALUES &&
  (array.bits ?? 0) * sizeOf(array) <= MOST_BITS;

/** The path of a stored array's values. */
export const valuesPath = (array) => `v1/arrays/${array.ref}/data?format=json`;

/** A string for each element, row-major. `spell` is given each real entry, as number or text. */
export function valuesOf(array, spell = String) {
  const entries = array.data ?? array.text;
  if (array.dtype === "bool") return entries.map((entry) => String(Boolean(Number(entry))));
  const words = entries.map((entry) => spell(entry));
  if (!array.dtype.startsWith("complex")) return words;
  return Array.from({ length: words.length / 2 }, (_, index) => {
    const [real, imaginary] = words.slice(2 * index, 2 * index + 2);
    return `${real} ${imaginary.startsWith("-") ? "-" : "+"} ${imaginary.replace(/^-/, "")}j`;
  });
}

/** A row for each run along the last axis, and a body for each matrix of a stack. A long integer
 * keeps so many digits at its `ends`. */
export function valuesTable(array, ends = sizeOf(array) > 1 ? 30 : 1000) {
  const [rows, columns] = [1, 1, ...array.shape].slice(-2);
  const words = valuesOf(array, (entry) => abridged(String(entry), ends));
  const names = array.columns?.length === columns && h("thead", h("tr", each("th", array.columns)));
  const runs = (items, length) =>
    Array.from({ length: items.length / length }, (_, n) =>
      items.slice(n * length, (n + 1) * length),
    );
  const lines = each("tr", runs(each("td", words), columns));
  const table = h("table", names, each("tbody", runs(lines, rows)));
  return h("div.values", { tabIndex: 0, role: "group", ariaLabel: "Values" }, table);
}
