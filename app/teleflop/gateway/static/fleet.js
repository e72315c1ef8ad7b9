// The queue, and a card for each worker.

import { h, setText } from "./dom.js";
import { bytes, count, percent, shortId } from "./format.js";
import { keyedList } from "./list.js";

const HISTORY_MS = 120_000;

export function fleetSection(board, section) {
  const [queue, list, nobody] = section.children;
  const showDepth = queueCard(queue);
  const cards = keyedList(list, { keyOf: (worker) => worker.name, make: () => workerCard(board) });

  return {
    async refresh() {
      const depth = await board.api.poll("v1/queue");
      showDepth(depth);
      const { items: workers } = await board.api.poll("v1/workers");
      cards.show(workers.toSorted((a, b) => a.name.localeCompare(b.name)));
      nobody.hidden = cards.rows.size > 0;
      list.hidden = !nobody.hidden;
      const running = workers.map((worker) => worker.job).filter(Boolean);
      return { isBusy: depth.queued + depth.running > 0, running };
    },
  };
}

function queueCard(card) {
  const history = [];
  const [peak, row, area, line] = card.querySelectorAll(".peak, .tallies, polygon, polyline");
  const tallies = ["queued", "running"].map((name) => [name, h("strong"), h("span.muted")]);
  row.append(...tallies.map(([, all, label]) => h("p.tally", all, " ", label)));

  return (depth) => {
    for (const [name, all, label] of tallies) {
      const own = depth[`own_${name}`];
      setText(all, count(depth[name]));
      setText(label, own === depth[name] ? name : `${name}, ${count(own)} yours`);
    }
    const now = Date.now();
    history.push([now, depth.queued]);
    while (now - history[0][0] > HISTORY_MS) history.shift();
    const most = Math.max(...history.map(([, queued]) => queued));
    // A short history is stretched to fill the card.
    const span = now - history[0][0] || 1;
    const points = history.map(([then, n]) => [1 - (now - then) / span, 1 - n / (most || 1)]);
    points.unshift([0, points[0][1]]);
    line.setAttribute("points", points.join(" "));
    area.setAttribute("points", `0,1 ${points.join(" ")} 1,1`);
    setText(peak, most ? `recent peak ${count(most)}` : "");
  };
}

function workerCard(board) {
  const [title, name, state] = [h("h2.clipped"), h("span.clipped"), h("span.pill")];
  const job = h("button.link.mono");
  const [memory, load] = [meter("Memory"), meter("Load")];
  const element = h(
    "article.card.worker",
    h("header", title, state),
    h("p.muted.small", name, job),
    memory.element,
    load.element,
  );

  function update(worker) {
    const { memory_used_bytes: used, memory_bytes: total } = worker;
    element.ariaLabel = `Worker ${worker.name}`;
    setText(title, (title.title = worker.device_name ?? worker.device));
    setText(name, `${worker.device} · ${worker.name}`);
    name.title = `${worker.name} on ${worker.hostname}`;
    setText(state, (state.dataset.state = worker.draining ? "draining" : worker.state));
    setText(job, worker.job ? `job ${shortId(worker.job)}` : "");
    job.hidden = !worker.job;
    job.onclick = () => board.showJob(worker.job);
    if (total && used != null) memory.show(used / total, `${bytes(used)} of ${bytes(total)}`);
    else memory.show(0, total ? bytes(total) : "not known yet");
    load.show(worker.load ?? 0, percent(worker.load ?? 0));
  }
  return { element, update };
}

function meter(label) {
  const [bar, words] = [h("div.track", { role: "meter", ariaLabel: label }, h("i")), h("span")];
  return {
    element: h("div.meter", h("span.muted", label), bar, words),
    show(share, text) {
      bar.style.setProperty("--share", Math.min(share, 1));
      bar.ariaValueNow = Math.round(100 * Math.min(share, 1));
      bar.ariaValueText = text;
      setText(words, text);
    },
  };
}
