// Guesses from an array's shape what its axes are: a table's columns, a sound's channels, an
// image's colours or a stack's layers.

import { isSparse } from "./format.js";

const MOST_CHANNELS = 64;

/** The axes that a picture has, with their lengths. */
const longAxes = ({ shape }) => [...shape.entries()].filter(([, length]) => length !== 1);

const isFew = (channels, frames) => frames > 16 && frames >= channels * (channels <= 8 ? 4 : 100);

function isImage(array) {
  const [height, width, colours] = [0, 0, 0, ...longAxes(array).map(([, n]) => n)].slice(-3);
  return height > 4 && width > 4 && (colours === 3 || colours === 4);
}

/**
 * The ways to show an array. Each has a `name`, the `axes` that it draws, and the `channels` of
 * the last axis that it reads: none for the whole array, and three for colour.
 */
export function waysOf(array) {
  const axes = longAxes(array);
  const whole = { name: axes.length > 2 ? "Last two axes" : "Heat map", axes: axes.slice(-2) };
  if (isSparse(array)) return [{ axes: [...array.shape.entries()] }];
  const [[, before], [, last]] = [[0, 0], [0, 0], ...axes].slice(-2);
  if (axes.length < 2 || array.shape.includes(0) || last > MOST_CHANNELS) return [whole];
  const isTall = !isImage(array) && (array.columns || isFew(last, before));
  if (!isTall && !isImage(array) && (axes.length === 2 || last > 8)) return [whole];
  const rest = axes.slice(-3, -1);
  const each = Array.from({ length: last }, (_, channel) => ({
    name: array.columns?.[channel] || `Channel ${channel}`,
    axes: rest,
    channels: [channel],
  }));
  if (isImage(array) && !array.dtype.startsWith("complex"))
    return [{ name: "Colour image", axes: rest, channels: [0, 1, 2] }, ...each, whole];
  return isImage(array) || (isTall && axes.length === 2) ? [...each, whole] : [whole, ...each];
}

/** The axes of a spectrum: those that are drawn, but never across channels or columns. */
export function spectrumAxes(array, way) {
  const axes = isImage(array) ? longAxes(array).slice(-3, -1) : way.axes;
  const [[down, rows], [across, columns] = []] = axes;
  if (axes.length === 1 || array.columns || isFew(columns, rows)) return [down];
  return isFew(rows, columns) ? [across] : [down, across];
}
