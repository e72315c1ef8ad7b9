// An array's small picture.

import { waysOf } from "./axes.js";
import { abridged, glimpse } from "./digits.js";
import { fill, h } from "./dom.js";
import { isSparse, sizeOf } from "./format.js";
import { exact } from "./numbers.js";
import { isLog, pictureOf } from "./picture.js";
import { plot } from "./plot.js";
import { valuesOf, valuesPath } from "./values.js";

const THUMBNAIL = { width: 96, height: 64, layer: 0, max_bytes: 2 ** 28 };
const PHOTO = { ...THUMBNAIL, width: 192, height: 128 };
const ENDS = 6;
const MOST_BITS = 2 ** 16; // A longer integer is not converted for a glance.

/** `draw` gives false where it is worth trying again. `badge` says what the picture leaves out. */
export function thumbnail(api, array) {
  const [element, badge] = [h("span.thumbnail", { ariaBusy: "true" }), h("span.badge.clipped")];
  async function draw() {
    try {
      const [drawing, words] = await preview(api, array);
      fill(element, drawing);
      fill(badge, words);
    } catch (problem) {
      if (problem.isOutage) return false;
      const words = problem.title ?? "No picture";
      fill(element, h("span.muted.small", { title: problem.message }, words));
    }
    element.ariaBusy = null;
    return true;
  }
  return { element, badge, draw };
}

async function preview(api, array) {
  if (sizeOf(array) === 0) return [h("span.muted", "empty")];
  if (sizeOf(array) === 1 && !isSparse(array))
    return [h("span.lone", (await lone(api, array)).replace(" (", "\n("))];
  const [way] = waysOf(array);
  const get = (path) => api.poll(path, { timeoutMs: 0 });
  const picture = await pictureOf(get, array, way, way.channels?.length > 1 ? PHOTO : THUMBNAIL);
  const words = [
    isSparse(array) && "sparse",
    picture.sampled && "sampled",
    isLog(picture) && !isSparse(array) && "log",
    picture.layers > 1 && "layer 0",
    way.channels?.length === 1 && (array.columns ? way.name : "ch. 0"),
  ];
  return [plot(picture).element, words.filter(Boolean).join(", ")];
}

async function lone(api, array) {
  if (array.bits > MOST_BITS) return glimpse(api, array, ENDS);
  const brief = (entry) =>
    /int/.test(array.dtype) ? abridged(String(entry), ENDS) : exact(Number(entry), array.dtype);
  return valuesOf(await api.poll(valuesPath(array)), brief)[0];
}
