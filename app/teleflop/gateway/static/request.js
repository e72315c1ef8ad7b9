// A request's JSON as the form shows it, and the places in it where an array can go.

import { PIPELINE } from "./submit.js";

const MARK = "\uf8ff\uf8fe";

/** Parses JSON, but keeps each number as its marked text, so that none is rounded. */
export function parse(text) {
  const tokens = /("(?:\\.|[^"\\])*")|-?(?:\d[\d.eE+-]*|Infinity)|NaN/g;
  return JSON.parse(text.replace(tokens, (token, string) => string ?? `"${MARK}${token}"`));
}

const isNumber = (value) => typeof value === "string" && value.startsWith(MARK);
const isObject = (value) => value?.constructor === Object;

/** The request in a text, or null while that is no JSON object. */
export function requestIn(text) {
  try {
    const request = parse(text);
    return isObject(request) ? request : null;
  } catch {
    return null;
  }
}

const inline = (value) =>
  JSON.stringify(value, null, 1).replace(/(,)?\n */g, (_, comma) => (comma ? ", " : ""));

function lines(fields, indent) {
  const line = ([name, value]) => {
    const areSteps = name === "steps" && Array.isArray(value);
    const text = areSteps
      ? `[${value.map((step) => `\n${indent}  ${stepLines(step, `${indent}    `)}`)}]`
      : inline(value);
    return `\n${indent}${inline(name)}: ${text}`;
  };
  return Object.entries(fields).map(line).join(",");
}

function stepLines(step, indent) {
  if (!isObject(step)) return inline(step);
  const member = ([name, value]) =>
    `${inline(name)}: ${isObject(value) ? `{${lines(value, indent)}}` : inline(value)}`;
  return `{${Object.entries(step).map(member).join(", ")}}`;
}

/** JSON with a line for each field, a step's too, and with its numbers back as they were. */
export const layOut = (request) =>
  `{${lines(request, "  ")}\n}`.replace(new RegExp(`"${MARK}([^"]+)"`, "g"), "$1");

/** The stored array that an operand names, if it names one. */
export function refIn(value) {
  const ref = value?.ref ?? value;
  return typeof ref === "string" && /^(arr_|@)/.test(ref) ? ref : null;
}

/** Each place for an array: its `name`, its `value`, whether that `isNumber`, and `set(value)`. */
export function slotsOf(ops, op, request) {
  return op === PIPELINE ? ofSteps(ops, request.steps) : ofOp(ops.get(op), request, "");
}

const slot = (name, holder, key) => ({
  name,
  value: holder[key],
  isNumber: isNumber(holder[key]),
  set: (value) => (holder[key] = value),
});

const members = (name, group) =>
  Object.keys(typeof group === "object" ? (group ?? {}) : {}).map((key) =>
    slot(Array.isArray(group) ? `${name}.${key}` : name.replace(/\w+$/, "") + key, group, key),
  );

function ofOp({ parameters, required }, fields, prefix) {
  return parameters.flatMap(({ name, kind }) => {
    if (kind.endsWith("arrays")) return members(prefix + name, fields[name]);
    const isWanted = kind === "array" && (name in fields || required.includes(name));
    return isWanted ? [slot(prefix + name, fields, name)] : [];
  });
}

/** A pipeline's inputs: the operands of its steps, other than those that name a step or a state. */
function ofSteps(ops, steps) {
  const isInput = ({ value }) =>
    refIn(value) || !/^[a-z]/i.test(typeof value === "string" ? value : (value?.ref ?? ""));
  const ofStep = (step) =>
    Object.entries(step).flatMap(([op, fields]) => {
      if (!isObject(fields)) return [];
      if (op === "repeat")
        return [...members(`${step.id}.state`, fields.state), ...ofSteps(ops, fields.steps)];
      return ops.has(op) ? ofOp(ops.get(op), fields, `${step.id}.`) : [];
    });
  return Array.isArray(steps) ? steps.filter(isObject).flatMap(ofStep).filter(isInput) : [];
}
