// An array's values as text, with enough digits that different ones read differently.

const rounded = (value, digits) => Number(value.toPrecision(digits));

/** At most so many digits, and no exponent unless it saves a row of zeros. */
export function number(value, digits = 17) {
  const near = digits < 17 && !(Number.isInteger(value) && Math.abs(value) < 1e7);
  const shown = near && Number.isFinite(rounded(value, digits)) ? rounded(value, digits) : value;
  const [size, short] = [Math.abs(shown), shown.toExponential().replace("e+", "e")];
  const isWhole = size < 10 ** digits && String(shown).length < short.length + 3;
  return size === 0 || (size >= 1e-3 && (size < 1e7 || isWhole)) ? String(shown) : short;
}

/** The shortest text that no other value of this dtype has. */
export function exact(value, dtype) {
  if (/int/.test(dtype))
    return Number.isSafeInteger(value) ? String(value) : `≈${number(value, 15)}`;
  if (!isSingle(dtype) || !Number.isFinite(value)) return number(value);
  let digits = 1;
  while (digits < 9 && Math.fround(rounded(value, digits)) !== Math.fround(value)) digits++;
  return number(rounded(value, digits));
}

const isSingle = (dtype) => ["float16", "float32", "complex64"].includes(dtype);

/** The number of which this is the logarithm, with no more digits than that holds. */
export function powerOfTen(logarithm, digits = 17, dtype = "float64") {
  const known = Math.min(digits, Math.floor(14.5 - Math.log10(1 + Math.abs(logarithm))));
  if (Math.abs(logarithm) < 38 && digits > 8 && isSingle(dtype))
    return exact(10 ** logarithm, dtype);
  if (Math.abs(logarithm) < 300) return number(10 ** logarithm, known);
  const whole = Math.floor(logarithm);
  const [lead, carry] = (10 ** (logarithm - whole)).toExponential(known - 1).split("e");
  return `${Number(lead)}e${whole + Number(carry)}`;
}

/** The digits that place a value to within a hundredth of a spread, given as a share of its size. */
export const digitsFor = (spread, least) =>
  spread > 0 ? Math.min(Math.max(Math.ceil(2.7 - Math.log10(spread)), least), 17) : 17;
