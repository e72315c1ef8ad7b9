// Submits a job, and follows it to its end through any outage.

import { isFinished } from "./job.js";

export const PIPELINE = "pipeline";

/**
 * Tells `onNews` of the job as it stands, or of the problem that it is waiting out, until the job
 * ends or `onNews` gives false. However often the request is sent, it makes one job.
 */
export async function runJob(board, { op, body, label }, onNews) {
  const path = op === PIPELINE ? "v1/jobs" : `v1/ops/${op}`;
  const query = new URLSearchParams(label ? { wait: 1, label } : { wait: 1 });
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const onOutage = (problem) => onNews(null, problem);
  let job = await board.api.insist(`${path}?${query}`, { method: "POST", body, headers, onOutage });
  board.refresh();
  while (onNews(job) && !isFinished(job)) {
    job = await board.api.insist(`v1/jobs/${job.id}?wait=5`, { onOutage, isPoll: true });
    if (isFinished(job)) board.refresh();
  }
  return job;
}
