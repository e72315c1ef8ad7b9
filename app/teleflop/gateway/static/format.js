// Numbers, sizes and times for people.

export const count = (value) => value.toLocaleString("en");
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.floor(100 * share + 1e-9)}%`;
export const shortId = (id) => `…${id.slice(-6)}`;
export const sentence = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

const rounded = (value, digits) => String(Number(value.toPrecision(digits)));

export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(value || 1) / 10), 4);
  const scaled = value / 1024 ** power;
  return `${rounded(scaled, scaled < 1000 ? 3 : 4)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(ms) {
  if (ms < 1) return `${Math.round(1000 * ms)} µs`;
  if (ms < 999.5) return `${rounded(ms, 3)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

export function moment(iso) {
  if (!iso) return null;
  const date = new Date(iso);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const day = date.toLocaleDateString([], { year, month: "short", day: "numeric" });
  return `${day}, ${date.toLocaleTimeString()}`;
}

export function age(ms) {
  if (ms >= 864e5) return `${Math.floor(ms / 864e5)} d ago`;
  if (ms >= 36e5) return `${Math.floor(ms / 36e5)} h ago`;
  return ms >= 6e4 ? `${Math.floor(ms / 6e4)} min ago` : "just now";
}

export const sizeOf = ({ shape }) => shape.reduce((product, length) => product * length, 1);
export const shapeOf = ({ shape }) =>
  shape.length === 1 ? plural(shape[0], "value") : shape.join(" × ") || "scalar";

export const isSparse = (array) => array.layout === "csr";
export const typeOf = (array) => (isSparse(array) ? `sparse ${array.dtype}` : array.dtype);

/** The bytes of an array's values. For big integers, an upper bound. */
export function bytesOf(array) {
  const bits = array.bits ?? Number(array.dtype.match(/\d+/)?.[0] ?? 8);
  if (!isSparse(array)) return sizeOf(array) * Math.ceil(bits / 8);
  const index = Math.max(...array.shape, array.nnz) < 2 ** 31 - 1 ? 4 : 8;
  return array.nnz * (bits / 8 + index) + (array.shape[0] + 1) * index;
}
