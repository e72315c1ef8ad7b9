// Puts the sections together, and keeps them up to date.

import { Problem } from "./api.js";
import { arraysSection } from "./arrays.js";
import { fleetSection } from "./fleet.js";
import { jobsSection } from "./jobs.js";
import { KnownArrays } from "./known.js";
import { runnerSection } from "./runner.js";
import { uploadsSection } from "./uploads.js";
import { openViewer } from "./viewer.js";

const BUSY_MS = 1000;
const IDLE_MS = 2500;
const LONGEST_RETRY_MS = 8000;

export async function openBoard(api, element, report) {
  let wake = () => {};
  const board = {
    api,
    element,
    known: new KnownArrays(),
    refresh: () => wake(),
    showArray: (array, options) => openViewer(board, array, options),
    useArray: (ref) => runner.use(ref),
    showJob: (id) => jobs.reveal(id),
  };
  const fleet = fleetSection(board, element.querySelector("#fleet"));
  const jobs = jobsSection(board, element.querySelector("#jobs"));
  const arrays = arraysSection(board, element.querySelector("#arrays"));
  const runner = runnerSection(board, element.querySelector("#runner"));
  uploadsSection(board, element.querySelector(".files"), runner);
  window.onfocus = board.refresh;

  for (let failures = 0; ;) {
    // Made first, so that a change during this round starts another.
    const woken = new Promise((resolve) => (wake = resolve));
    let pause;
    try {
      const { isBusy, running } = await fleet.refresh();
      await jobs.refresh(running);
      await arrays.refresh();
      await runner.load();
      jobs.offer(runner.names());
      element.hidden = false;
      report(api.isThrottled ? "throttled" : "live");
      failures = 0;
      pause = isBusy ? BUSY_MS : IDLE_MS;
    } catch (problem) {
      if (!(problem instanceof Problem)) reportError(problem);
      report("away", problem.message);
      pause = Math.min(BUSY_MS * 2 ** failures++, LONGEST_RETRY_MS);
    }
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, pause))]);
  }
}
