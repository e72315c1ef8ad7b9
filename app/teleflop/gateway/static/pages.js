// A list that the API gives a page at a time, newest first.

import { h, setText } from "./dom.js";
import { keyedList } from "./list.js";
import { isPointedAt } from "./pointer.js";

export function pagedList(board, section, { noun, limit, keyOf, make }) {
  const [header, list, empty] = section.children;
  const shown = keyedList(list, { keyOf, make });
  const cursors = [];
  let next = null;
  const position = h("span.muted.small");
  const newer = turner("Newer", () => cursors.pop());
  const older = turner("Older", () => cursors.push(next));
  const pager = h("nav.pager", { ariaLabel: `Pages of ${noun}` }, position, newer, older);
  header.append(pager);

  function turner(label, turn) {
    const button = h("button.quiet", label);
    button.onclick = () => {
      if (button.ariaDisabled === "true") return;
      turn();
      next = null;
      showPosition();
      board.refresh();
    };
    return button;
  }

  function showPosition() {
    newer.ariaDisabled = String(!cursors.length);
    older.ariaDisabled = String(!next);
    setText(position, `Page ${cursors.length + 1}`);
  }

  const isTurning = () => list.dataset.page !== String(cursors.length);
  const isStill = () => isPointedAt(list) && !isTurning();

  /** What is in use stays in view, though it is not, or no longer, on this page. */
  function pushedOff(items) {
    if (isTurning()) return [];
    const isInUse = ({ element, isGone }) =>
      !isGone && (isStill() || element.matches(":focus-within, :has([aria-expanded=true])"));
    const isElsewhere = (key) =>
      ((next && key <= next) || (cursors.length && key >= cursors.at(-1))) &&
      !items.some((item) => keyOf(item) === key);
    return [...shown.rows]
      .filter(([key, row]) => isInUse(row) && isElsewhere(key))
      .map(([, row]) => row.item);
  }

  /** `complete(page, held)` may bring the held items up to date, and add others. */
  async function refresh(complete = (page, held) => held) {
    const [depth, cursor] = [cursors.length, cursors.at(-1)];
    const query = new URLSearchParams(cursor ? { limit, cursor } : { limit });
    const { items, next_cursor } = await board.api.poll(`v1/${noun}?${query}`);
    if (depth !== cursors.length) return;
    if (!items.length && !next_cursor && !isStill() && cursors.pop()) return refresh(complete);
    next = next_cursor;
    const more = await complete(items, pushedOff(items));
    if (depth !== cursors.length) return;
    const all = [...items, ...more].sort((a, b) => (keyOf(a) < keyOf(b) ? 1 : -1));
    shown.show(all, isStill());
    list.dataset.page = depth;
    pager.hidden = !depth && !next;
    empty.hidden = shown.rows.size > 0 || !pager.hidden;
    showPosition();
  }

  return { rows: shown.rows, refresh };
}
