// The list of jobs, and its filters.

import { each, fill, h } from "./dom.js";
import { PHASES, jobRow } from "./job.js";
import { pagedList } from "./pages.js";

const TYPING_MS = 250;
const ID = /^(?:job_([0-9a-z]{26})|(?:…|\.\.\.)?([0-9a-hjkmnp-tv-z]{6,26}))$/i;
const SEARCHED_PAGES = 10;
const NO_JOBS = [
  "No jobs yet",
  "Run an op from this page or from any program, and it appears here.",
];
const NO_MATCH = [
  "No job matches",
  "A label must be given whole, and an id whole or by its last six characters.",
];

export function jobsSection(board, section) {
  const pages = pagedList(board, section, {
    noun: "jobs",
    limit: 8,
    keyOf: (job) => job.id,
    make: (job) => jobRow(board, job.id),
  });
  const legend = Object.keys(PHASES).map((phase) => h(`li.${phase}`, phase));
  fill(section.querySelector(".legend"), legend);

  const form = section.querySelector("form");
  const [search, status, op] = form.elements;
  let [wanted, idOfText, timer] = [{}];
  const isFiltered = () => Object.values(wanted).some(Boolean);

  function filter() {
    clearTimeout(timer);
    wanted = { status: status.value, op: op.value, label: search.value.trim() };
    idOfText = undefined;
    pages.filter(wanted, isFiltered() ? NO_MATCH : NO_JOBS);
  }
  status.onchange = op.onchange = filter;
  search.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(filter, TYPING_MS);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    filter();
  };
  filter();

  async function lookUp(id) {
    try {
      return [await board.api.poll(`v1/jobs/${id}?values=base64`)];
    } catch (problem) {
      if (problem.status === 404) return [];
      throw problem;
    }
  }

  /** Rows show only the end of an id, by which the service cannot search. */
  async function idOf(text) {
    const [, whole, end] = text.toUpperCase().match(ID) ?? [];
    if (!end) return whole ? `job_${whole}` : null;
    for (let page = 0, cursor = ""; page < SEARCHED_PAGES && cursor !== null; page++) {
      const { items, next_cursor } = await board.api.poll(
        `v1/jobs?limit=1000${cursor && `&cursor=${cursor}`}`,
      );
      const job = items.find(({ id }) => id.endsWith(end));
      if (job) return job.id;
      cursor = text === wanted.label ? next_cursor : null;
    }
    return null;
  }

  /** The job whose id was typed, where no job has that text as its label. */
  async function byId() {
    const { label, ...rest } = wanted;
    const id = await (idOfText ??= idOf(label)).catch((problem) => {
      idOfText = undefined;
      throw problem;
    });
    const matches = (job) =>
      Object.entries(rest).every(([name, value]) => !value || job[name] === value);
    return id ? (await lookUp(id)).filter(matches) : [];
  }

  return {
    /** Without a filter a running job is always shown, however many are queued behind it. */
    refresh: (running) =>
      pages.refresh(async (page, held) => {
        if (wanted.label && !page.length) return byId();
        const jobs = [];
        for (const id of new Set([
          ...(isFiltered() ? [] : running),
          ...held.map((job) => job.id),
        ])) {
          if (!page.some((job) => job.id === id)) jobs.push(...(await lookUp(id)));
        }
        return jobs;
      }),
    offer: (names) => op.length > 1 || op.append(...each("option", names.toSorted())),
    reveal(id) {
      if (pages.rows.has(id)) return pages.rows.get(id).reveal();
      form.reset();
      search.value = id;
      search.focus();
      filter();
    },
  };
}
