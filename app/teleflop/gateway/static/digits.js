// The sign and the digits of a big integer that is too long to fetch whole.

import { actionButton, fill, h } from "./dom.js";
import { plural } from "./format.js";
import { powerOfTen } from "./numbers.js";

/** Past this, converting a number from binary takes the service long enough to ask first. */
export const MOST_BITS = 2 ** 22;
const ENDS = 200;

/** A numeral, or its two ends and its length. */
export function abridged(numeral, ends) {
  const digits = numeral.length - numeral.startsWith("-");
  if (digits <= 2 * ends + 20) return numeral;
  return joined(numeral.slice(0, numeral.length - digits + ends), numeral.slice(-ends), digits);
}

const joined = (head, tail, digits) => `${head}…${tail} (${plural(digits, "digit")})`;

const stretch = (api, array, format, range) =>
  api.ask(`v1/arrays/${array.ref}/data?format=${format}`, {
    headers: { Range: `bytes=${range}` },
    read: async (reply) => ({
      bytes: new Uint8Array(await reply.arrayBuffer()),
      length: Number(reply.headers.get("Content-Range").split("/")[1]),
    }),
  });

async function ends(api, array, many) {
  const ranges = [`0-${many}`, `-${many + 1}`];
  const both = await Promise.all(ranges.map((range) => stretch(api, array, "decimal", range)));
  const [head, tail] = both.map(({ bytes }) => new TextDecoder().decode(bytes).trim());
  const sign = Number(head.startsWith("-"));
  return joined(head.slice(0, many + sign), tail, both[0].length - 1 - sign);
}

/** What can be said at once: a decimal number's ends, or a binary one's sign and magnitude. */
export async function glimpse(api, array, many = ENDS) {
  if (array.radix === 10) return ends(api, array, many);
  // Its last word is its length, negated if it is negative.
  const { bytes } = await stretch(api, array, "words", "-1");
  const { high } = await api.ask(`v1/arrays/${array.ref}/picture`);
  return `≈ ${bytes[0] >> 7 ? "-" : ""}${powerOfTen(high[0], 6)}`;
}

/** `guarded` wraps an action so that its failure is shown. */
export async function longInteger(api, array, guarded) {
  const text = h("p.mono", { tabIndex: -1 }, await glimpse(api, array));
  const convert = guarded(async () => {
    fill(text, await ends(api, array, ENDS)).focus();
    button.remove();
  });
  const button = actionButton(".link", "Work out its digits", convert);
  return h("div.digits", text, array.radix !== 10 && button);
}
