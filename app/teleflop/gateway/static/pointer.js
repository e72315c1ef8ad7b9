// Keeps a list still while the pointer is on it, or a click could act on another row than was meant.
// The list keeps its order (see keyedList), and everything above the row keeps its height.

let list = null;
let pinned = new Set();
let isTyping = false;

export const isPointedAt = (element) => element === list;

function pointAt(target) {
  list = target?.closest?.("[data-list]") ?? null;
  const row = list && (target.closest("[data-list] > *") ?? list);
  const above = new Set();
  for (let level = row; level && !level.matches(".board"); level = level.parentElement) {
    for (let each = level; (each = each.previousElementSibling);) {
      if (!isBeside(each, level)) above.add(each);
    }
  }
  for (const element of pinned) if (!above.has(element)) pin(element, false);
  for (const element of above) if (!pinned.has(element)) pin(element, true);
  pinned = above;
  // A page that is scrolled to its end would move as it became shorter.
  const { style } = document.body;
  style.minHeight = list ? style.minHeight || heightOf(document.body) : "";
  // The browser would scroll to follow a row that moves inside what is pinned.
  style.overflowAnchor = list ? "none" : "";
}

const isBeside = (element, other) =>
  element.getBoundingClientRect().left >= other.getBoundingClientRect().right &&
  element.matches("section");

const heightOf = (element) => `${element.getBoundingClientRect().height}px`;

function pin(element, isPinned) {
  element.style.height = isPinned ? heightOf(element) : "";
  element.classList.toggle("pinned", isPinned);
}

function follow(event) {
  isTyping &&= event.type === "pointerover"; // which also comes when the page moves by itself
  if (!isTyping) pointAt(event.target);
}

for (const type of ["pointerover", "pointermove", "wheel"]) {
  document.addEventListener(type, follow, { passive: true });
}
// It has left the window, or was a finger.
document.addEventListener("pointerout", (event) => event.relatedTarget || pointAt(null));

/** Whoever works by keyboard, or drops a file, wants to see the effect wherever the pointer is. */
export function letGo() {
  isTyping = true;
  pointAt(null);
}

document.addEventListener("keydown", ({ key, target }) => {
  if (["Enter", " "].includes(key) && target.matches("button, textarea, input")) letGo();
});
