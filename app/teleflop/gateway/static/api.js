// Talks to the gateway with one key. Every path is relative, so a prefix before it does no harm.

const TIMEOUT_MS = 10_000;
const LONGEST_GAP_MS = 30_000;
const OUTAGE_MS = 1000;
const JSON_BODY = { "Content-Type": "application/json" };
const UNREACHABLE = { status: 0, title: "No answer", detail: "The service cannot be reached." };

/** A refusal, with the members of its problem+json. Status 0 is no answer at all. */
export class Problem extends Error {
  constructor(members) {
    super(members.detail);
    Object.assign(this, members);
  }

  /** Whether the service was out of reach, so that the same request may yet succeed. */
  get isOutage() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function visible() {
  while (document.hidden) {
    await new Promise((go) => document.addEventListener("visibilitychange", go, { once: true }));
  }
}

export class Api {
  #headers;
  #closer = new AbortController();
  #gap = 0;
  #notBefore = 0;
  #skew = 0;

  onUnauthorized = () => {};
  onThrottled = () => {};

  constructor(key) {
    this.#headers = key ? { Authorization: `Bearer ${key}` } : {};
  }

  /** Ends every request. Those who wait for one never hear back, so nothing more is drawn. */
  close() {
    this.#closer.abort();
  }

  get isThrottled() {
    return this.#gap > 0;
  }

  /** The time by the service's clock. */
  now() {
    return Date.now() + this.#skew;
  }

  /**
   * A GET that nobody is waiting for. It is not sent while the page is hidden. The key's programs
   * share its rate limit, so after a 429 these are spaced out, and close up again only slowly.
   */
  async poll(path, { timeoutMs = TIMEOUT_MS, read } = {}) {
    for (;;) {
      do {
        if (Date.now() < this.#notBefore) await sleep(this.#notBefore - Date.now());
        await visible();
      } while (Date.now() < this.#notBefore);
      this.#notBefore = Date.now() + this.#gap;
      try {
        const signal = timeoutMs ? AbortSignal.timeout(timeoutMs) : undefined;
        const reply = await this.#send(path, { signal, read });
        this.#gap = this.#gap > 100 ? 0.9 * this.#gap : 0;
        return reply;
      } catch (problem) {
        if (!problem.retryMs) throw problem;
      }
    }
  }

  /** A request that someone asked for. It goes at once, and waits out the rate limit a few times. */
  async ask(path, options = {}) {
    for (let retries = 3; ; retries--) {
      try {
        return await this.#send(path, options);
      } catch (problem) {
        if (!(retries && problem.retryMs <= TIMEOUT_MS)) throw problem;
        await sleep(problem.retryMs);
      }
    }
  }

  /** A request that is safe to repeat. It outlasts an outage, unless `onOutage` gives false. */
  async insist(path, { onOutage = () => true, isPoll = false, ...options } = {}) {
    for (;;) {
      try {
        return await (isPoll ? this.poll(path) : this.ask(path, options));
      } catch (problem) {
        if (!problem.isOutage || options.signal?.aborted || !onOutage(problem)) throw problem;
        await sleep(OUTAGE_MS);
      }
    }
  }

  async #send(path, { method = "GET", body, headers, signal, read = (reply) => reply.json() }) {
    const closed = this.#closer.signal;
    let reply, content;
    try {
      reply = await fetch(path, {
        method,
        body,
        headers: { ...this.#headers, ...headers, ...(typeof body === "string" && JSON_BODY) },
        signal: signal ? AbortSignal.any([closed, signal]) : closed,
        cache: "no-store",
      });
      if (!reply.ok) content = await reply.json().catch(() => null);
      else if (reply.status !== 204) content = await read(reply);
    } catch {
      reply = null;
    }
    if (reply?.status === 401 && !closed.aborted) this.onUnauthorized();
    if (closed.aborted) return new Promise(() => {});
    if (!reply) throw new Problem(UNREACHABLE);
    this.#setClock(reply.headers.get("Date"));
    if (reply.ok) return content;
    const { status } = reply;
    const ofProxy = { status, title: "No answer", detail: `The reply was HTTP ${status}.` };
    const problem = new Problem(content?.code ? content : ofProxy);
    // Fewer polls would not help with the quota of jobs.
    if (status === 429 && problem.quota !== "jobs") {
      problem.retryMs = this.#backOff(reply.headers.get("Retry-After"));
    }
    throw problem;
  }

  #backOff(retryAfter) {
    const asked = 1000 * (Number(retryAfter) || 1);
    this.#gap = Math.min(Math.max(2 * this.#gap, 1000), LONGEST_GAP_MS);
    this.#notBefore = Date.now() + asked + this.#gap;
    this.onThrottled();
    return asked;
  }

  #setClock(date) {
    // The header is up to two seconds behind, so it is believed only where the clocks are far apart.
    const skew = Date.parse(date) + 1000 - Date.now();
    if (Math.abs(skew - this.#skew) > 3000) this.#skew = skew;
  }
}
