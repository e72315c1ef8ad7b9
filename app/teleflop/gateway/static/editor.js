// Edits a request: the op, a chooser for each of its arrays, and its JSON, which has the last word.

import { each, fill, h, setText } from "./dom.js";
import { keyedList } from "./list.js";
import { layOut, parse, refIn, requestIn, slotsOf } from "./request.js";
import { PIPELINE } from "./submit.js";

const FIRST_OP = "gemm";
const A_PIPELINE = {
  name: PIPELINE,
  family: "Several ops",
  summary: "Steps that run as one job. A step names an earlier one by its id.",
  parameters: [],
  example: parse(`{"steps": [
    {"id": "spectrum", "rfft": {"x": [1, 2, 3, 4], "axes": [0]}},
    {"id": "power", "elementwise": {"expr": "abs(z) ** 2", "args": {"z": "spectrum"}}}]}`),
};
const FIRST_VALUES = { integers: [0], boolean: true, string: "", "a dtype": "float64", array: [0] };

export function editor({ api, known }, form) {
  const [choice, summary, list, fields, others] = form.querySelectorAll(
    "#op, .about-op, .slots, #fields, .others",
  );
  const reset = form.querySelector(".reset");
  const [ops, drafts] = [new Map(), new Map()];
  const choosers = keyedList(list, {
    keyOf: (slot) => slot.name,
    make: chooser,
    holdsStill: false,
  });
  /** The refs that were chosen last. They go along to the next op. */
  let inHand = [];

  const example = () => layOut(ops.get(choice.value).example);
  const slotsIn = (request) => slotsOf(ops, choice.value, request);
  const forArrays = (slots) => slots.filter((slot, place) => !place || !slot.isNumber);

  function write(text) {
    fields.value = text;
    drafts.set(choice.value, text);
    show();
  }

  /** Changes the request, if its text can be read. */
  function edit(change) {
    const request = requestIn(fields.value);
    if (!request) return;
    const [before, isExample] = [layOut(request), fields.value === example()];
    change(request, slotsIn(request));
    if (layOut(request) === before) return;
    if (isExample && slotsIn(request).some(({ value }) => refIn(value))) dropOptions(request);
    write(layOut(request));
  }

  /** An example's options, such as gemm's alpha of 2, were not asked for with one's own arrays. */
  function dropOptions(request) {
    const { parameters, required } = ops.get(choice.value);
    for (const { name, kind, default: usual } of parameters) {
      if (usual !== null && !required.includes(name) && !/array/.test(kind)) delete request[name];
    }
  }

  /** An op's edited text is kept. The arrays in hand replace only its example's, or chosen ones. */
  function choose(refs = inHand.filter((ref) => !known.isGone(ref))) {
    choosers.show([]);
    const op = ops.get(choice.value);
    setText(summary, op.summary.replaceAll("`", ""));
    write(drafts.get(op.name) ?? example());
    const given = new Map(
      slotsIn(op.example).map(({ name, value }) => [name, JSON.stringify(value)]),
    );
    edit((request, slots) => {
      const open = forArrays(slots).filter(
        ({ name, value }) => known.get(value) || given.get(name) === JSON.stringify(value),
      );
      if (refs.every((ref) => slots.some(({ value }) => value === ref))) return;
      refs.slice(-open.length).forEach((ref, place) => open[place]?.set(ref));
    });
  }

  function chooser({ name }) {
    const select = h("select");
    let offered, written;
    select.onchange = () =>
      edit((request, slots) => {
        const slot = slots.find((each) => each.name === name);
        const ref = select.value;
        if (known.get(ref)) known.add(known.get(ref));
        slot.set(ref || (written ?? [0]));
        inHand = slotsIn(request)
          .map(({ value }) => refIn(value))
          .filter(Boolean);
      });

    function update({ value }) {
      const ref = refIn(value) ?? "";
      if (!ref) written = value;
      const options = new Map(known.all().map((array) => [array.ref, known.describe(array)]));
      if (ref && !options.has(ref))
        options.set(ref, known.isGone(ref) ? "An array that is gone" : ref);
      // An open menu must not change under the pointer.
      const isInUse = document.activeElement === select && select.value === ref && offered;
      if (!isInUse && offered !== (offered = JSON.stringify([...options]))) {
        fill(
          select,
          new Option("As written below", ""),
          [...options].map(([key, text]) => new Option(text, key)),
        );
      }
      select.value = ref;
    }
    select.onblur = show;
    return {
      element: h("label.slot", h("span.mono.clipped", { title: name }, name), select),
      update,
    };
  }

  function adder({ name, kind, choices, default: usual, description }) {
    const value = usual ?? choices[0] ?? FIRST_VALUES[kind] ?? 1;
    function onclick() {
      edit((request) => (request[name] = value));
      const start = fields.value.lastIndexOf(`"${name}": `) + name.length + 4;
      fields.focus();
      fields.setSelectionRange(start, fields.value.length - 2);
    }
    const title = [description.replaceAll("`", ""), choices.join(", ")].filter(Boolean).join("\n");
    return h("button.chip", { type: "button", title, onclick }, name);
  }

  /** While the text is no JSON, the choosers keep their places and do nothing. */
  function show() {
    if (!ops.size) return;
    const request = requestIn(fields.value);
    list.inert = others.inert = !request;
    reset.hidden = fields.value === example();
    fields.rows = Math.min(Math.max(fields.value.split("\n").length, 3), 14);
    if (!request) return;
    choosers.show(slotsIn(request));
    const unused = ops.get(choice.value).parameters.filter(({ name }) => !(name in request));
    const key = `${choice.value} ${unused.map(({ name }) => name)}`;
    if (others.dataset.key !== (others.dataset.key = key))
      fill(others, unused.length && "Add", unused.map(adder));
  }

  choice.onchange = () => choose();
  fields.oninput = () => {
    drafts.set(choice.value, fields.value);
    show();
  };
  reset.onclick = () => {
    inHand = [];
    write(example());
    fields.focus();
  };
  known.addEventListener("change", show);

  const place = (ref, pick) => edit((request, slots) => pick(forArrays(slots))?.set(ref));

  return {
    /** The text goes as it was typed: parsed here, an integer past 2^53 would be rounded. */
    request: () => ({ op: choice.value, body: fields.value }),

    /** Makes an array the first operand. */
    use(ref) {
      inHand = [ref];
      place(ref, (slots) => slots[0]);
    },

    /** Makes an array the next operand that is not yet a stored one, or else the last. */
    add(ref, inPlaceOf) {
      inHand = [...inHand.filter((each) => each !== inPlaceOf), ref];
      const holding = (slots, held) => slots.find(({ value }) => refIn(value) === held);
      place(ref, (slots) => holding(slots, inPlaceOf) ?? holding(slots, null) ?? slots.at(-1));
    },

    openPipeline(text) {
      drafts.set((choice.value = PIPELINE), text);
      choose([]);
    },

    names: () => [...ops.keys()],

    async load() {
      if (ops.size) return;
      const { items } = parse(await api.poll("v1/ops", { read: (reply) => reply.text() }));
      for (const op of [A_PIPELINE, ...items]) ops.set(op.name, op);
      for (const [label, family] of Map.groupBy(ops.values(), (op) => op.family)) {
        choice.append(
          h(
            "optgroup",
            { label },
            each(
              "option",
              family.map((op) => op.name),
            ),
          ),
        );
      }
      choice.value = FIRST_OP;
      choose();
    },
  };
}
