// A list of rows that follows a list of items.

import { isPointedAt } from "./pointer.js";

/**
 * Keeps a child of `parent` for each item, in order. `make(item)` gives `{ element, update }`.
 * An element that stays is never rebuilt, so it keeps its focus and does not flicker.
 */
export function keyedList(parent, { keyOf, make, holdsStill = true }) {
  const rows = new Map();
  if (holdsStill) parent.dataset.list = "";

  function arrange(items) {
    for (const [key, { element }] of rows) {
      if (items.has(key)) continue;
      takeFocusFrom(element);
      element.remove();
      rows.delete(key);
    }
    let next = parent.firstChild;
    for (const [key, item] of items) {
      if (!rows.has(key)) rows.set(key, make(item));
      const { element } = rows.get(key);
      if (element === next) next = next.nextSibling;
      else parent.insertBefore(element, next);
    }
  }

  function takeFocusFrom(element) {
    if (element.contains(document.activeElement)) parent.focus({ preventScroll: true });
  }

  /** A row whose item has gone keeps its place, but no longer acts. */
  function update(row, item) {
    row.isGone = !item;
    if (item) row.update((row.item = item));
    else takeFocusFrom(row.element);
    row.element.classList.toggle("gone", row.isGone);
    for (const child of row.element.children) child.inert = row.isGone;
  }

  return {
    rows,
    /** Under the pointer, rows are updated where they stand, and none comes or goes. */
    show(all, isStill = isPointedAt(parent)) {
      const items = new Map(all.map((item) => [keyOf(item), item]));
      if (!isStill || !rows.size) arrange(items);
      for (const [key, row] of rows) update(row, items.get(key));
      const isBehind = items.size !== rows.size || [...items.keys()].some((key) => !rows.has(key));
      parent.toggleAttribute("data-paused", isBehind);
    },
  };
}
