// The form that names an array, says how long it is kept and shares it.

import { actionButton, fill, h, problemBox } from "./dom.js";

const DAY = 86_400;
const LIFETIMES = [
  ["As it is", ""],
  ["For a week", 7 * DAY],
  ["For 30 days", 30 * DAY],
  ["For a year", 365 * DAY],
  ["Until it is deleted", 0],
];

/** The ref of the caller's array that has this alias, if one has. */
export const holderOf = (api, alias) =>
  api.ask(`v1/arrays/@${encodeURIComponent(alias)}`).then(
    ({ ref }) => ref,
    (problem) => (problem.status === 404 ? null : Promise.reject(problem)),
  );

export const changeArray = (api, { ref }, change) =>
  api.ask(`v1/arrays/${ref}`, { method: "PATCH", body: JSON.stringify(change) });

export function settingsForm(board, array, onChange) {
  const text = (defaultValue, placeholder) =>
    h("input", { defaultValue, placeholder, spellcheck: false, autocapitalize: "off" });
  const alias = text(array.alias ?? "", "None");
  const readers = text(array.shared_with?.join(", ") ?? "", "Names of API keys");
  const lifetime = h(
    "select",
    LIFETIMES.map((choice) => new Option(...choice)),
  );
  const answer = h("div", { role: "status" });
  let contested;

  /** Only what was edited is sent, so that a change from elsewhere is not undone. */
  async function apply() {
    const [change, name] = [{}, alias.value.trim()];
    if (name !== alias.defaultValue) change.alias = name;
    if (lifetime.value) change.ttl = Number(lifetime.value);
    if (readers.value !== readers.defaultValue)
      change.shared_with = readers.value.match(/[^\s,]+/g) ?? [];
    if (
      change.alias &&
      name !== contested &&
      ![null, array.ref].includes(await holderOf(board.api, name))
    ) {
      contested = name;
      const detail = "Another array has it. Apply again to move the name to this one.";
      return problemBox({ title: "That name is taken", detail }, "warn");
    }
    const changed = await changeArray(board.api, array, change);
    alias.defaultValue = changed.alias ?? "";
    readers.defaultValue = changed.shared_with?.join(", ") ?? "";
    form.reset();
    board.refresh();
    onChange(changed);
    return h("p.good.small", "Saved.");
  }

  const button = actionButton("", "Apply", async () => {
    fill(answer);
    fill(answer, await apply().catch(problemBox)).scrollIntoView({ block: "nearest" });
  });
  const field = (label, control) => h("label.field", h("span", label), control);
  const form = h("form.settings", { onsubmit: (event) => event.preventDefault() }, [
    field("Name", alias),
    field("Keep", lifetime),
    field("Share with", readers),
    button,
    answer,
  ]);
  return form;
}
