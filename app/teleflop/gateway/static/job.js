// One job's row, and the details that open beneath it.

import { actionButton, confirmButton, facts, fill, h, problemBox, setText } from "./dom.js";
import { age, duration, moment, percent, sentence, shapeOf, shortId, typeOf } from "./format.js";

export const PHASES = {
  queued: "Waiting for a worker",
  load: "Loading operands",
  compute: "Computing",
  store: "Storing outputs",
  other: "Other",
};

export const isFinished = (job) => job.status !== "queued" && job.status !== "running";

/** Milliseconds by phase. A job that was stopped reports none, so its time counts as other. */
function phasesOf({ timings, created_at, finished_at }) {
  const { queued_ms: queued, load_ms: load, compute_ms: compute, store_ms: store } = timings;
  const total = microseconds(finished_at) - microseconds(created_at);
  const other = Math.max(total / 1000 - queued - load - compute - store, 0);
  return Object.entries({ queued, load, compute, store, other });
}

// Date keeps only milliseconds, and a whole job may take less.
function microseconds(iso) {
  return 1000 * Date.parse(iso.replace(/\.\d+/, "")) + 1e6 * Number(iso.match(/\.\d+/)?.[0] ?? 0);
}

export const totalOf = (job) => phasesOf(job).reduce((sum, [, ms]) => sum + ms, 0);

function phaseBar(job) {
  const [phases, total] = [phasesOf(job).filter(([, ms]) => ms > 0), totalOf(job)];
  const words = phases.map(([phase, ms]) => `${phase} ${duration(ms)}`).join(", ");
  const part = ([phase, ms]) => h(`i.${phase}`, { style: `flex-grow: ${(100 * ms) / total}` });
  return h("span.phases", { role: "img", ariaLabel: words, title: words }, phases.map(part));
}

export const warningBoxes = (job) =>
  job.warnings.map(({ code, detail }) => problemBox({ title: sentence(code), detail }, "warn"));

export function outputButton(board, name, array) {
  const about = h("span.muted", `${typeOf(array)} · ${shapeOf(array)}`);
  return h("button.output", { onclick: () => board.showArray(array) }, name, " ", about);
}

function describe(job) {
  const phases = isFinished(job) ? phasesOf(job) : [];
  return [
    job.error && job.status === "failed" && problemBox(job.error),
    warningBoxes(job),
    facts(phases.map(([phase, ms]) => [h(`span.swatch.${phase}`, PHASES[phase]), duration(ms)])),
    facts([
      ["Id", h("code", job.id)],
      ["Label", job.label],
      ["Device", job.device_name ?? job.device],
      ["Worker", job.worker],
      ["Priority", job.priority !== "normal" && job.priority],
      ["Attempts", job.attempts > 1 && String(job.attempts)],
      ["Submitted", moment(job.created_at)],
      ["Kept until", moment(job.expires_at)],
    ]),
  ];
}

export function jobRow(board, id) {
  const [op, status, device] = [h("strong.clipped"), h("span.status"), h("span.device.muted")];
  const [time, when, note] = [h("span.time"), h("span.when.muted"), h("span.note.clipped")];
  const progress = h("span.track", { role: "progressbar", ariaLabel: "Progress" }, h("i"));
  const [share, bar, outputs] = [h("span.small"), h("span.bar"), h("div.outputs")];
  const tag = h("bdi.label.clipped");
  const label = h("span.name", op, " ", h("span.mono.muted", shortId(id)), " ", tag);
  const toggle = h("button.toggle", { ariaExpanded: "false" }, label);
  const [about, failure] = [h("div.about"), h("div", { role: "alert" })];

  async function change(path, method) {
    fill(failure);
    await board.api.ask(path, { method }).catch((problem) => fill(failure, problemBox(problem)));
    board.refresh();
  }

  const cancel = actionButton(".cancel", "Cancel", () => change(`v1/jobs/${id}/cancel`, "POST"));
  const remove = confirmButton("Delete job", "Delete it and its outputs?", async () => {
    await change(`v1/jobs/${id}`, "DELETE");
    // Those that are named or shared are spared.
    for (const ref of refs.filter(board.known.get)) await board.known.check(board.api, ref);
  });
  const details = h("div.details", { hidden: true }, about, h("div.buttons", outputs, remove));
  const summary = h("div.summary", status, toggle, device, bar, time, when, cancel, note);
  const element = h("li.job", summary, failure, details);

  function setOpen(isOpen) {
    toggle.ariaExpanded = String(isOpen);
    details.hidden = !isOpen;
  }
  summary.onclick = (event) => event.target === cancel || setOpen(details.hidden);

  let [stage, refs] = [null, []];
  function update(job) {
    // Only a new status or attempt rebuilds anything. The rest is text.
    if (stage !== (stage = `${job.status} ${job.attempts}`)) restage(job);
    const since = (iso) => Math.max(board.api.now() - Date.parse(iso), 1);
    const elapsed = since(job.status === "running" ? job.started_at : job.created_at);
    setText(time, duration(isFinished(job) ? totalOf(job) : elapsed));
    setText(when, age(since(job.created_at)));
    // A single op reports no progress until it is done.
    progress.ariaValueNow = job.progress > 0 ? Math.floor(100 * job.progress) : null;
    progress.style.setProperty("--share", job.progress);
    setText(share, job.progress > 0 ? percent(job.progress) : "");
  }

  function restage(job) {
    element.dataset.status = job.status;
    fill(failure);
    refs = Object.values(job.outputs).map(({ ref }) => ref);
    setText(op, job.op);
    setText(tag, (tag.title = job.label ?? ""));
    setText(status, job.status);
    setText(device, job.device);
    const remark = job.status === "failed" ? job.error : job.warnings[0];
    setText(note, remark?.detail ?? "");
    if (isFinished(job)) fill(bar, phaseBar(job));
    else if (job.status === "running") fill(bar, progress, share);
    else fill(bar, h("span.muted.small.clipped", "waiting for a worker"));
    if (isFinished(job) && document.activeElement === cancel) toggle.focus({ preventScroll: true });
    cancel.hidden = isFinished(job);
    when.hidden = remove.hidden = !cancel.hidden;
    fill(about, describe(job));
    fill(outputs, ...Object.entries(job.outputs).map((output) => outputButton(board, ...output)));
  }

  function reveal() {
    setOpen(true);
    toggle.focus();
  }
  return { element, update, reveal };
}
