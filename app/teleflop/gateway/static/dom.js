// Builds and updates elements. Strings only ever become text.

/** h("p.muted", { title }, "words", element): properties and children are both optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, ...children);
}

/** An element around each of the contents. */
export const each = (selector, contents) => contents.map((content) => h(selector, content));

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, ...children);
}

/** Replaces the children. Lists are flattened, and what is false, null or empty is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Leaves unchanged text alone, so that a selection lasts and a screen reader stays quiet. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** A description list of [term, description] pairs, without those that have no description. */
export function facts(pairs) {
  const known = pairs.map(([term, value]) => value && h("div", h("dt", term), h("dd", value)));
  return h("dl.facts", known);
}

export function problemBox({ title, detail, step, field }, tone = "bad") {
  const place = [step && `step ${step}`, field && `field ${field}`].filter(Boolean).join(", ");
  return h(`p.problem.${tone}`, h("strong", place ? `${title} (${place})` : title), " ", detail);
}

/** A radio group of [value, label] pairs that looks like one control. */
export function switcher(ariaLabel, choices, chosen, onChoose) {
  const radio = ([value, label]) => {
    const [checked, onchange] = [value === chosen, () => onChoose(value)];
    return h(
      "label",
      h("input.unseen", { type: "radio", name: ariaLabel, checked, onchange }),
      label,
    );
  };
  return h("div.switch", { role: "radiogroup", ariaLabel }, choices.map(radio));
}

/**
 * A handler that runs `action` once at a time, and takes a double click or a held key for one
 * press. The button is never disabled, which would drop the focus.
 */
export function once(button, action) {
  button.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
  });
  return async (event) => {
    if (button.ariaBusy || event.detail > 1 || event.repeat) return;
    button.ariaBusy = "true";
    await action().finally(() => (button.ariaBusy = null));
  };
}

export function actionButton(selector, label, action) {
  const button = h(`button${selector}`, label);
  button.onclick = once(button, action);
  return button;
}

/** A button that acts only when it is pressed a second time. */
export function confirmButton(label, question, action) {
  const button = actionButton(".danger", label, async () => {
    const isSure = button.textContent === question;
    button.textContent = isSure ? label : question;
    if (isSure) await action();
  });
  button.onblur = button.onpointerleave = (event) => {
    if (event.pointerType !== "touch") button.textContent = label;
  };
  return button;
}
