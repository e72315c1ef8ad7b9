// The dialog that shows one array.

import { Problem } from "./api.js";
import { actionButton, confirmButton, facts, fill, h, problemBox } from "./dom.js";
import { cellsFor, figure } from "./figure.js";
import { bytes, bytesOf, count, moment, percent, plural } from "./format.js";
import { isSparse, shapeOf, sizeOf, typeOf } from "./format.js";
import { NOT_FINITE_COLOUR, ZERO_COLOUR, extremes, isLog, isMap, spell } from "./plot.js";
import { runOp } from "./runner.js";
import { isReadable, valuesPath, valuesTable } from "./values.js";

const VIEWS = { real: "Real", imaginary: "Imaginary", log_magnitude: "Log magnitude" };
const LARGEST_DOWNLOAD = 2 ** 30; // It passes through the browser's memory, to carry the key.

/** Resolves when the dialog is closed. */
export function openViewer(board, array) {
  const dialog = h("dialog.viewer", { ariaLabel: "Array" });
  const closed = new Promise((resolve) => (dialog.onclose = resolve));
  dialog.onpointerdown = (event) => event.target === dialog && dialog.close();
  board.element.append(dialog);
  dialog.showModal();
  show(board, dialog, array);
  return closed.then(() => dialog.remove());
}

function show(board, dialog, array) {
  const { api } = board;
  const path = `v1/arrays/${array.ref}`;
  const [controls, notes, stage] = [h("div.buttons"), h("div.notes"), h("div.stage")];
  const [values, failure] = [h("div"), h("div", { role: "alert" })];
  const close = h("button.quiet", { onclick: () => dialog.close() }, "Close");
  const guarded = (action) => () => {
    fill(failure);
    return action().catch((problem) => fill(failure, problemBox(problem)));
  };

  const query = cellsFor(array, dialog.clientWidth);

  let turn;
  const draw = guarded(async () => {
    const mine = (turn = Symbol());
    stage.ariaBusy = "true";
    const asked = api.ask(`${path}/picture?${new URLSearchParams(query)}`);
    const picture = await asked.finally(() => mine === turn && (stage.ariaBusy = null));
    if (mine !== turn) return;
    if (!controls.firstChild) fill(controls, choices(array, picture, change));
    if (picture.kind === "empty") fill(stage, h("p.empty", "This array has no elements."));
    else if (picture.kind !== "scalar") fill(stage, figure(picture));
    else if (!isReadable(array))
      fill(stage, h("p.lone", `Magnitude ≈ ${spell(picture, picture.high[0])}`));
    if (notes.contains(document.activeElement)) close.focus();
    fill(notes, sizeOf(array) > 1 && remarks(picture, query, () => change({ max_bytes: 2 ** 53 })));
  });

  function change(changes) {
    for (const [name, value] of Object.entries(changes)) {
      if (value === "") delete query[name];
      else query[name] = value;
    }
    return draw();
  }

  async function download() {
    const suffix = isSparse(array) ? "npz" : array.dtype === "bigint" ? "txt" : "npy";
    const name = `${array.ref}.${suffix}`;
    if (bytesOf(array) > LARGEST_DOWNLOAD) {
      const command = `curl -H "Authorization: Bearer $TELEFLOP_KEY" -o ${name} ${new URL(path, location)}/data`;
      throw new Problem({ title: "Too large for a browser", detail: h("code", command) });
    }
    const href = URL.createObjectURL(await api.ask(`${path}/data`, { read: "blob" }));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async function transform() {
    const op = array.dtype.startsWith("complex") ? "fft" : "rfft";
    const long = [...array.shape.keys()].filter((axis) => array.shape[axis] > 1);
    const body = JSON.stringify({ x: array.ref, axes: long.slice(-2) });
    const job = await runOp(board, op, body, () => dialog.open);
    if (job.error) throw job.error;
    if (dialog.open && job.outputs.result) show(board, dialog, job.outputs.result);
  }

  async function remove() {
    await api.ask(path, { method: "DELETE" });
    board.deleted.add(array.ref);
    board.refresh();
    dialog.close();
  }

  const hasSpectrum = sizeOf(array) > 1 && array.dtype !== "bigint" && !isSparse(array);
  const content = h(
    "div.content",
    h("header", h("h2", `${typeOf(array)} · ${shapeOf(array)}`), controls, close),
    stage,
    notes,
    values,
    facts([
      ["Ref", h("code", array.ref)],
      ["Size", array.bits == null ? bytes(bytesOf(array)) : plural(array.bits, "bit")],
      ["Stored entries", isSparse(array) && count(array.nnz)],
      ["Order", array.order === "F" && "column-major"],
      ["Kept until", moment(array.expires_at) ?? "it is deleted"],
      ["Skipped in the file", array.skipped?.join("; ")],
    ]),
    failure,
    h(
      "div.buttons",
      actionButton("", "Download", guarded(download)),
      hasSpectrum && actionButton("", "Compute its spectrum", guarded(transform)),
      confirmButton("Delete", "Delete it for good?", guarded(remove)),
    ),
  );
  stage.classList.toggle("roomy", sizeOf(array) > 1);
  fill(dialog, content);
  close.focus();
  draw();
  if (isReadable(array))
    guarded(async () => fill(values, valuesTable(await api.ask(valuesPath(array)))))();
}

function choices(array, picture, change) {
  if (sizeOf(array) < 2 || isSparse(array)) return [];
  const views = picture.views.map((view) => {
    const [checked, onchange] = [view === picture.view, () => change({ view })];
    const label = view === "real" && !picture.views.includes("imaginary") ? "Values" : VIEWS[view];
    return h("label", h("input.unseen", { type: "radio", name: "view", checked, onchange }), label);
  });
  const layer = h("input", { type: "number", min: 0, max: picture.layers - 1, placeholder: "all" });
  layer.onchange = () => layer.reportValidity() && change({ layer: layer.value });
  return [
    picture.layers > 1 && h("label.layer", "Layer", layer),
    h("div.switch", { role: "radiogroup", ariaLabel: "View" }, views),
  ];
}

/** What the eye cannot tell from the picture. */
function remarks(picture, query, readAll) {
  const { cell_rows, cell_columns, rows, columns, negative_infinities: below } = picture;
  const layers = "layer" in query ? 1 : picture.layers;
  const range = extremes(picture)?.map((end) => spell(picture, end, 6));
  const tally = (many, words, colour = NOT_FINITE_COLOUR) =>
    many > 0 && h("span.swatch", { style: `--colour: ${colour}` }, `${count(many)} ${words}`);
  const cell = (isMap(picture) ? [cell_rows, cell_columns] : [cell_columns]).map(count).join(" × ");
  const how = {
    line: "The band spans each run",
    heat_map: `A cell shows the ${isLog(picture) ? "largest" : "most extreme"}`,
    spy: "A mark is an entry in a block",
  }[picture.kind];
  const share = picture.elements_read / (layers * rows * columns);
  return [
    h(
      "p.muted.small",
      range && h("span", `${isLog(picture) ? "Magnitudes from" : "From"} ${range.join(" to ")}.`),
      cell_rows * cell_columns > 1 && h("span", `${how} of ${cell} elements.`),
      layers > 1 && h("span", `${count(layers)} layers are overlaid.`),
      tally(picture.nans, "NaN"),
      tally(picture.positive_infinities + (isLog(picture) ? 0 : below), "infinite"),
      tally(isLog(picture) ? below : 0, "zero", picture.kind === "heat_map" ? ZERO_COLOUR : "var(--muted)"),
    ),
    picture.sampled &&
      h(
        "p.problem.warn",
        h("strong", "Sampled"),
        ` ${share < 0.01 ? "Under 1%" : percent(share)} of the elements were read, so a spike may be missing. `,
        actionButton(".link", "Read them all", readAll),
      ),
  ];
}
