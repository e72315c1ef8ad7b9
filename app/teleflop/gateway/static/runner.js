// The card that runs an op or a pipeline, and shows what came of it.

import { fill, h, once, problemBox } from "./dom.js";
import { editor } from "./editor.js";
import { duration, sizeOf } from "./format.js";
import { isFinished, outputButton, totalOf, warningBoxes } from "./job.js";
import { thumbnail } from "./preview.js";
import { runJob } from "./submit.js";
import { isReadable, valuesTable } from "./values.js";

const MOST_PICTURES = 6;
const DOUBLE_CLICK_MS = 500;

export function runnerSection(board, section) {
  const [form, outcome] = section.querySelectorAll(".request, .outcome");
  const [button, label] = form.querySelectorAll(".primary, #label");
  const request = editor(board, form);
  let latest;

  /** Resolves once the service has answered. From then on another job may be started. */
  const run = once(button, () => {
    const turn = (latest = Symbol());
    const asked = { ...request.request(), label: label.value.trim() };
    outcome.ariaBusy = "true";
    return new Promise((answered) => {
      function show(...content) {
        answered();
        if (turn !== latest) return false;
        outcome.ariaBusy = null;
        return fill(outcome, content);
      }
      const onNews = (job, outage) =>
        job
          ? show(describe(job))
          : turn === latest && fill(outcome, h("p.muted", `${outage.detail} Trying again…`));
      runJob(board, asked, onNews)
        .catch((problem) => show(problemBox(problem)))
        .then(() => setTimeout(bringIntoView, DOUBLE_CLICK_MS));
    });
  });
  form.onsubmit = (event) => event.preventDefault();
  button.onclick = run;
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey || event.target === label))
      return;
    event.preventDefault();
    run(event);
  };

  /** Unless the person has moved on. It waits, or a second click could land on something else. */
  function bringIntoView() {
    const { top, bottom } = button.getBoundingClientRect();
    if (form.matches(":focus-within") && top > 0 && bottom < innerHeight)
      (outcome.querySelector(".result") ?? outcome).scrollIntoView({ block: "nearest" });
  }

  function describe(job) {
    if (!isFinished(job)) return h("p.muted", `The job is ${job.status}…`);
    if (job.status === "cancelled") return h("p.muted", "The job was cancelled.");
    if (job.error) return problemBox(job.error);
    const outputs = Object.entries(job.outputs);
    const done = `Done in ${duration(totalOf(job))} on ${job.device_name ?? job.device}`;
    const results = outputs.map(([name, array], place) => {
      board.known.add(array, `${job.label ?? job.op} ${name}`);
      return result(board, name, array, place < MOST_PICTURES);
    });
    return [h("p.muted.small", done), warningBoxes(job), results];
  }

  board.known.addEventListener("change", () => {
    for (const each of outcome.querySelectorAll(".result")) {
      if (board.known.isGone(each.dataset.ref))
        each.querySelector(".buttons")?.replaceWith(h("p.muted.small", "This array is gone."));
    }
  });

  return {
    ...request,
    use(ref) {
      request.use(ref);
      const choice = form.querySelector("#op");
      choice.focus({ preventScroll: true });
      choice.scrollIntoView({ block: "center" });
    },
  };
}

function result(board, name, array, isDrawn) {
  const open = (options) => () => board.showArray(array, options);
  const isSpelt =
    isReadable(array) && (array.data ?? array.text) && (sizeOf(array) <= 36 || !isDrawn);
  const picture = isDrawn && !isSpelt && thumbnail(board.api, array);
  if (picture) {
    picture.element.onclick = open();
    (async () => {
      while (!(await picture.draw()) && picture.element.isConnected)
        await new Promise((go) => setTimeout(go, 2000));
    })();
  }
  const element = h(
    "div.result",
    h("div.caption", outputButton(board, name, array), picture.badge),
    isSpelt ? valuesTable(array, 30) : picture.element,
    h(
      "div.buttons",
      h("button", { onclick: () => board.useArray(array.ref) }, "Use as operand"),
      h("button", { onclick: open({ toSave: true }) }, "Save…"),
    ),
  );
  element.dataset.ref = array.ref;
  return element;
}
