// Sends a file to the service: whole if it is small, and else in parts.

const MOST_AT_ONCE = 2 ** 23;
const CONNECTIONS = 3;

/** Read before it is sent, so that a folder, or a file that has gone, is not taken for an outage. */
const read = async (blob) => new Blob([await blob.arrayBuffer()]);

/** Gives the array. `onSent` is told how many bytes have arrived. */
export async function sendFile(api, file, options, { signal, onSent }) {
  const query = new URLSearchParams(options);
  if (file.size <= MOST_AT_ONCE)
    return api.ask(`v1/arrays?${query}`, { method: "POST", body: await read(file), signal });
  query.set("size", file.size);
  const { id, parts, part_size } = await api.ask(`v1/uploads?${query}`, { method: "POST", signal });
  const [path, failed] = [`v1/uploads/${id}`, new AbortController()];
  const stop = AbortSignal.any([signal, failed.signal]);
  let [next, sent] = [0, 0];

  async function sendParts() {
    for (let part; (part = next++) < parts;) {
      const body = await read(file.slice(part * part_size, (part + 1) * part_size));
      await api.insist(`${path}/parts/${part}`, { method: "PUT", body, signal: stop });
      onSent((sent += body.size));
    }
  }

  try {
    onSent(0);
    await Promise.all(Array.from({ length: CONNECTIONS }, sendParts));
    return await api.insist(`${path}/complete`, { method: "POST", signal: stop });
  } catch (problem) {
    failed.abort();
    // A file that was refused has been removed already, and what is left expires in a day.
    if (problem.status !== 422) api.ask(path, { method: "DELETE" }).catch(() => {});
    throw problem;
  }
}
