// The dialog that shows one array.

import { spectrumAxes } from "./axes.js";
import { longInteger } from "./digits.js";
import { actionButton, confirmButton, facts, fill, h, problemBox } from "./dom.js";
import {
  bytes,
  bytesOf,
  count,
  isSparse,
  moment,
  plural,
  shapeOf,
  sizeOf,
  typeOf,
} from "./format.js";
import { saveForm } from "./saving.js";
import { settingsForm } from "./settings.js";
import { stageOf } from "./stage.js";
import { runJob } from "./submit.js";
import { isReadable, valuesPath, valuesTable } from "./values.js";

/** Resolves when the dialog is closed. With `toSave`, the focus starts on the choice of format. */
export function openViewer(board, array, { toSave = false } = {}) {
  const dialog = h("dialog.viewer", { ariaLabel: "Array" });
  const closed = new Promise((resolve) => (dialog.onclose = resolve));
  // The second half of the double click that opened it lands on the backdrop.
  dialog.onmousedown = (event) => {
    if (event.target === dialog && event.detail < 2) dialog.close();
  };
  board.element.append(dialog);
  dialog.showModal();
  show(board, dialog, array, toSave);
  return closed.then(() => dialog.remove());
}

/** What a list or a job said of the array may be out of date, so it is asked for again. */
function show(board, dialog, { ref, ...told }, toSave) {
  const { api, known } = board;
  const path = `v1/arrays/${ref}`;
  const [heading, body, failure] = [h("h2"), h("div.body"), h("div", { role: "alert" })];
  const close = h("button.quiet", { onclick: () => dialog.close() }, "Close");

  function entitle(array) {
    const [name, kind] = [known.nameOf(array), `${typeOf(array)} · ${shapeOf(array)}`];
    fill(heading, name ? [h("bdi", name), " ", h("span.muted", kind)] : kind);
  }

  const guarded = (action) => async () => {
    fill(failure);
    try {
      await action();
    } catch (problem) {
      const isGone = [404, 410].includes(problem.status) && (await known.check(api, ref));
      if (!isGone) return fill(failure, problemBox(problem)).scrollIntoView({ block: "nearest" });
      const why =
        problem.status === 410
          ? problem.detail
          : "It was deleted, has expired or is no longer shared.";
      fill(body, h("div.empty", h("strong", "This array is gone"), h("p", why)));
      close.focus();
    }
  };

  async function transform(array, way) {
    const op = array.dtype.startsWith("complex") ? "fft" : "rfft";
    const axes = spectrumAxes(array, way);
    const request = { op, body: JSON.stringify({ x: ref, axes }) };
    const job = await runJob(board, request, () => dialog.open);
    if (job?.error) throw job.error;
    if (!dialog.open || !job?.outputs.result) return;
    known.add(
      job.outputs.result,
      `Spectrum along ${axes.length > 1 ? "axes" : "axis"} ${axes.join(" and ")}`,
    );
    show(board, dialog, job.outputs.result);
  }

  async function remove() {
    await api.ask(path, { method: "DELETE" });
    known.remove(ref);
    board.refresh();
    dialog.close();
  }

  async function load() {
    const [array, formats] = await Promise.all([
      api.insist(path),
      api.insist(`v1/formats?ref=${ref}`),
    ]);
    const [values, about] = [h("div"), h("div")];
    const isDrawn = sizeOf(array) > (isSparse(array) ? 0 : 1);
    const stage = isDrawn && stageOf(api, array, dialog.clientWidth, guarded);
    const hasSpectrum = isDrawn && array.dtype !== "bigint" && !isSparse(array);
    const use = () => {
      dialog.close();
      board.useArray(ref);
    };
    function describe(latest) {
      known.add(latest);
      entitle(latest);
      fill(about, factsOf(latest));
    }
    describe(array);
    fill(
      body,
      stage.elements,
      !sizeOf(array) && h("p.empty", "This array has no elements."),
      !isDrawn && values,
      h(
        "div.buttons.actions",
        h("button.primary", { onclick: use }, "Use as operand"),
        hasSpectrum &&
          actionButton(
            "",
            "Compute its spectrum",
            guarded(() => transform(array, stage.way())),
          ),
        saveForm(board, array, formats.items, guarded),
        !array.owner && confirmButton("Delete", "Delete it for good?", guarded(remove)),
      ),
      failure,
      isDrawn && values,
      about,
      !array.owner && settingsForm(board, array, describe),
    );
    if (toSave) body.querySelector(".save select").focus();
    if (isReadable(array))
      fill(values, valuesTable({ ...array, ...(await api.insist(valuesPath(array))) }));
    else if (sizeOf(array) === 1 && !isDrawn) fill(values, await longInteger(api, array, guarded));
  }

  entitle({ ref, ...told });
  fill(dialog, h("div.content", h("header", heading, close), fill(body, failure)));
  close.focus();
  guarded(load)();
}

const factsOf = (array) =>
  facts([
    ["Ref", h("code", array.ref)],
    ["Shared by", array.owner],
    ["Shared with", array.shared_with?.join(", ")],
    ["Size", array.bits == null ? bytes(bytesOf(array)) : plural(array.bits, "bit")],
    ["Stored entries", isSparse(array) && count(array.nnz)],
    ["Sample rate", array.sample_rate && `${count(array.sample_rate)} Hz`],
    ["Order", array.order === "F" && "column-major"],
    ["Kept until", moment(array.expires_at) ?? "it is deleted"],
    [
      "Columns",
      array.columns &&
        h(
          "span.columns",
          array.columns.map((name) => h("bdi", name)),
        ),
    ],
    ["Skipped in the file", array.skipped?.join("; ")],
  ]);
