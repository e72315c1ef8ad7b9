// Takes the files that are dropped on the page or chosen, and shows how each one's upload stands.

import { actionButton, fill, h, problemBox, setText } from "./dom.js";
import { bytes, percent, shapeOf, typeOf } from "./format.js";
import { letGo } from "./pointer.js";
import { requestIn } from "./request.js";
import { changeArray, holderOf } from "./settings.js";
import { sendFile } from "./transfer.js";

const MOST_FILES = 50;
const LARGEST_PIPELINE = 2 ** 20;
const OPTION =
  /\b(?:name|lines|columns|delimiter|decimal|missing|dtype|shape|order|nnz|encoding|format|sparse|squeeze|alias|ttl)=/
    .source;
const SUGGESTION = new RegExp(`${OPTION}[\\w-]+(?:,[\\w-]+)*`, "g");

// A file that is dropped must never replace the page, even where there is no board to take it.
const hasFiles = (event) => event.dataTransfer.types.includes("Files");
let [onFiles, depth] = [() => {}, 0];
for (const [type, step] of [
  ["dragenter", 1],
  ["dragleave", -1],
  ["dragover", 0],
  ["drop", -Infinity],
]) {
  document.addEventListener(type, (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    depth = Math.max(depth + step, 0);
    document.body.classList.toggle("dragging", depth > 0);
    if (type === "drop") onFiles([...event.dataTransfer.files]);
  });
}

export function uploadsSection(board, element, runner) {
  const [input, list] = element.querySelectorAll("input, ul");
  // One at a time, so that files become operands in the order in which they came.
  let queue = Promise.resolve();
  const inTurn = (task) => (queue = queue.then(task));

  onFiles = (files) => {
    if (!element.isConnected || !files.length) return;
    board.element.querySelector("dialog")?.close();
    letGo();
    for (const row of list.querySelectorAll(".done")) row.remove();
    if (files.length <= MOST_FILES)
      list.append(...files.map((file) => uploadRow(board, runner, file, inTurn)));
    else
      list.append(
        h(
          "li.done",
          problemBox({ title: "Too many files", detail: `Take up to ${MOST_FILES} at a time.` }),
        ),
      );
    element.scrollIntoView({ block: "nearest" });
  };
  input.onchange = () => {
    onFiles([...input.files]);
    input.value = "";
  };
}

/** "lines=3- name=my data" as an object. A value may have spaces, so it ends at the next name. */
function optionsIn(text) {
  const words = text
    .trim()
    .split(new RegExp(`\\s+(?=${OPTION})`))
    .filter(Boolean);
  return Object.fromEntries(words.map((word) => word.match(/([^=]*)=?(.*)/).slice(1)));
}

/** The options that would answer a refusal, as it names them. */
function answersTo({ field, choices, detail }) {
  const named = choices?.map((choice) => `${field}=${choice}`) ?? detail.match(SUGGESTION) ?? [];
  return [...new Set(named)];
}

/** Gives the array its file's name, unless another array has that or it is no alias. */
async function named(api, array, alias) {
  try {
    return array.alias || (await holderOf(api, alias))
      ? array
      : await changeArray(api, array, { alias });
  } catch {
    return array;
  }
}

function uploadRow(board, runner, file, inTurn) {
  const [state, news] = [h("span.muted.small"), h("div.news", { role: "status" })];
  const bar = h("span.track", { role: "progressbar", ariaLabel: `Upload of ${file.name}` }, h("i"));
  const options = h("input.mono", {
    ariaLabel: "Options",
    placeholder: "Options, as lines=3-",
    spellcheck: false,
  });
  const again = h(
    "form.buttons",
    { hidden: true },
    options,
    actionButton("", "Read again", () => start()),
  );
  again.onsubmit = (event) => event.preventDefault();
  const close = h("button.quiet", { ariaLabel: `Dismiss ${file.name}` }, "×");
  const title = h("strong.clipped", { title: file.name }, file.name);
  const row = h(
    "li.upload",
    { tabIndex: -1 },
    h("div.caption", title, state, close),
    bar,
    news,
    again,
  );
  const stop = new AbortController();
  let earlier;
  close.onclick = () => {
    stop.abort();
    row.closest(".files").querySelector("input").focus();
    row.remove();
  };

  function onSent(sent) {
    const isRead = sent === file.size;
    bar.ariaValueNow = isRead ? null : Math.floor((100 * sent) / file.size);
    bar.style.setProperty("--share", sent / file.size);
    setText(state, isRead ? "Reading…" : `${percent(sent / file.size)} of ${bytes(file.size)}`);
  }

  function start() {
    if (row.contains(document.activeElement)) row.focus();
    row.classList.remove("done");
    [bar.hidden, again.hidden, bar.ariaValueNow] = [false, true, null];
    setText(state, bytes(file.size));
    fill(news);
    return inTurn(() =>
      send()
        .catch(refused)
        .finally(() => (bar.hidden = true)),
    );
  }

  async function send() {
    const text = /\.json$/i.test(file.name) && file.size <= LARGEST_PIPELINE && (await file.text());
    if (text && requestIn(text)?.steps) {
      runner.openPipeline(text);
      return done("a pipeline");
    }
    const sent = await sendFile(board.api, file, optionsIn(options.value), {
      signal: stop.signal,
      onSent,
    });
    const array = await named(board.api, sent, file.name);
    board.known.add(array, file.name);
    runner.add(array.ref, earlier);
    earlier = array.ref;
    board.refresh();
    const reveal = h("button.link", "Options");
    reveal.onclick = () => {
      again.hidden = false;
      options.focus();
    };
    const view = h("button.link", { onclick: () => board.showArray(array) }, "View");
    const skipped = array.skipped && h("p.muted.small", `Skipped: ${array.skipped.join("; ")}`);
    done(
      "",
      h("p.buttons.small", h("span.muted", `${typeOf(array)} · ${shapeOf(array)}`), view, reveal),
      skipped,
    );
  }

  function done(what, ...content) {
    row.classList.add("done");
    setText(state, what || bytes(file.size));
    fill(news, content);
  }

  function refused(problem) {
    if (stop.signal.aborted) return;
    if (!problem.detail)
      problem = { title: "Unreadable file", detail: "It is a folder, or has been moved." };
    const answer = (option) =>
      actionButton(".chip", option, () => {
        const all = Object.entries({ ...optionsIn(options.value), ...optionsIn(option) });
        options.value = all.map((pair) => pair.join("=")).join(" ");
        return start();
      });
    setText(state, bytes(file.size));
    const answers = answersTo(problem).map(answer);
    const [title, tone] = answers.length
      ? ["How should it be read?", "warn"]
      : [problem.title, "bad"];
    fill(news, problemBox({ title, detail: problem.detail }, tone), h("div.buttons", answers));
    again.hidden = !("status" in problem);
  }

  start();
  return row;
}
