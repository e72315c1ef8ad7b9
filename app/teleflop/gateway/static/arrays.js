// The gallery of arrays.

import { fill, h } from "./dom.js";
import { bytes, bytesOf, isSparse, number, plural, shapeOf, shortId, sizeOf } from "./format.js";
import { pagedList } from "./pages.js";
import { isLog, plot } from "./plot.js";
import { valuesOf, valuesPath } from "./values.js";

const THUMBNAIL = new URLSearchParams({ width: 96, height: 64, max_bytes: 2 ** 28 });

export function arraysSection(board, section) {
  const pages = pagedList(board, section, {
    noun: "arrays",
    limit: 12,
    keyOf: (array) => array.ref,
    make: (array) => tile(board, array),
  });

  // One at a time, and only those still shown: a busy service replaces them faster than we draw.
  let isDrawing = false;
  async function drawAll() {
    if (isDrawing) return;
    isDrawing = true;
    const undrawn = () => [...pages.rows.values()].find((row) => !row.isDrawn);
    try {
      for (let row; (row = undrawn()) && (row.isDrawn = await row.draw()););
    } finally {
      isDrawing = false;
    }
  }

  return {
    async refresh() {
      await pages.refresh((page, held) => held.filter(({ ref }) => !board.deleted.has(ref)));
      drawAll();
    },
  };
}

function tile(board, array) {
  const thumbnail = h("span.thumbnail", { ariaBusy: "true" });
  const badge = h("span.badge");
  const about = h("span.clipped", `${array.dtype} · ${bytes(bytesOf(array))}`);
  const button = h(
    "button.tile",
    { ariaHasPopup: "dialog", ariaExpanded: "false" },
    thumbnail,
    h("span.caption", h("strong.clipped", shapeOf(array)), " ", badge),
    h("span.caption.muted", about, " ", h("span.mono", shortId(array.ref))),
  );
  button.onclick = async () => {
    button.ariaExpanded = "true";
    await board.showArray(array);
    button.ariaExpanded = "false";
  };

  /** False where it is worth trying again. */
  async function draw() {
    try {
      const [drawing, words] = await preview(board.api, array);
      fill(thumbnail, drawing);
      fill(badge, words);
    } catch (problem) {
      if ([0, 502, 503, 504].includes(problem.status)) return false;
      const words = problem.title ?? "No picture";
      fill(thumbnail, h("span.muted.small", { title: problem.message }, words));
    }
    thumbnail.ariaBusy = null;
    return true;
  }
  return { element: h("li", button), update() {}, draw };
}

/** What to show of an array, and a word of caution about it. */
async function preview(api, array) {
  if (sizeOf(array) === 0) return [h("span.muted", "empty")];
  if (sizeOf(array) === 1 && !isSparse(array)) {
    if (array.bits > 64) return [h("span.lone", plural(array.bits, "bit"))];
    const brief = (entry) => (/int/.test(array.dtype) ? String(entry) : number(Number(entry), 7));
    return [h("span.lone", valuesOf(await api.poll(valuesPath(array)), brief))];
  }
  const picture = await api.poll(`v1/arrays/${array.ref}/picture?${THUMBNAIL}`, { timeoutMs: 0 });
  if (isSparse(array)) return [plot(picture).element, "sparse"];
  const words = [picture.sampled && "sampled", isLog(picture) && "log"].filter(Boolean);
  return [plot(picture).element, words.join(", ")];
}
