// Saves an array as a file, in a format that can hold it.

import { Problem } from "./api.js";
import { actionButton, h } from "./dom.js";
import { bytesOf } from "./format.js";

const LARGEST_DOWNLOAD = 2 ** 30; // It passes through the browser's memory, to carry the key.
const NAMES = {
  npy: "NumPy",
  npz: "NumPy archive",
  csv: "Table, with commas",
  tsv: "Table, with tabs",
  mat: "MATLAB",
  mtx: "Matrix Market",
  json: "JSON",
  wav: "Sound",
  png: "Image",
  tiff: "Image or stack",
  decimal: "Decimal digits",
  hex: "Hexadecimal digits",
  raw: "Raw bytes",
  words: "Raw words",
  csr: "Raw CSR",
};

/** `formats` are the service's, with the default first. `guarded` shows an action's failure. */
export function saveForm({ api, known }, array, formats, guarded) {
  const option = ({ format, suffix }) =>
    new Option(`${NAMES[format] ?? format} (.${suffix})`, format);
  const choice = h("select", { ariaLabel: "Format" }, formats.map(option));
  // A result has no rate, and most likely came of the latest sound.
  const ownRate = [array, ...known.all()].find((each) => each.sample_rate)?.sample_rate;
  const rate = h("input", { type: "number", min: 1, required: true, value: ownRate ?? 44100 });
  const sound = h("label.layer", { hidden: true }, "Sample rate", rate, "Hz");
  choice.onchange = () => (sound.hidden = choice.value !== "wav");

  async function download() {
    const { format, suffix } = formats[choice.selectedIndex];
    const query = new URLSearchParams({ format });
    if (!sound.hidden) query.set("sample_rate", rate.value);
    if (["csv", "tsv"].includes(format)) query.set("header", true);
    const path = `v1/arrays/${array.ref}/data?${query}`;
    if (bytesOf(array) > LARGEST_DOWNLOAD) {
      const command = `curl -H "Authorization: Bearer $TELEFLOP_KEY" -o ${array.ref}.${suffix} "${new URL(path, location)}"`;
      throw new Problem({ title: "Too large for a browser", detail: h("code", command) });
    }
    const stem = known.nameOf(array)?.replace(/(\.[a-z]\w{1,3})?(\.gz)?$/i, "") || array.ref;
    const href = URL.createObjectURL(await api.ask(path, { read: (reply) => reply.blob() }));
    h("a", { href, download: `${stem}.${suffix}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  return h("div.buttons.save", choice, sound, actionButton("", "Download", guarded(download)));
}
