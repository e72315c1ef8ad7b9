// The list of jobs.

import { fill, h } from "./dom.js";
import { PHASES, jobRow } from "./job.js";
import { pagedList } from "./pages.js";

export function jobsSection(board, section) {
  const list = h("ol.jobs");
  const empty = h(
    "div.empty",
    h("strong", "No jobs yet"),
    h("p", "Run an op from this page or from any program, and it appears here."),
  );
  const pages = pagedList(board, {
    path: "v1/jobs",
    limit: 8,
    noun: "jobs",
    list,
    empty,
    keyOf: (job) => job.id,
    make: (job) => jobRow(board, job.id),
  });
  const legend = Object.keys(PHASES).map((phase) => h(`li.${phase}`, phase));
  const title = h("h2", { id: "jobs-title" }, "Jobs");
  const key = h("ul.legend", { ariaHidden: "true" }, legend);
  fill(section, h("header", title, key, pages.pager), list, empty);

  async function lookUp(id) {
    try {
      return [await board.api.poll(`v1/jobs/${id}?values=base64`)];
    } catch (problem) {
      if (problem.status === 404) return [];
      throw problem;
    }
  }

  return {
    /** A running job is always shown, however many have been queued behind it. */
    refresh: (running) =>
      pages.refresh(async (page, held) => {
        const jobs = [];
        for (const id of new Set([...running, ...held.map((job) => job.id)])) {
          if (!page.some((job) => job.id === id)) jobs.push(...(await lookUp(id)));
        }
        return jobs;
      }),
    reveal: (id) => pages.rows.get(id)?.reveal(),
  };
}
