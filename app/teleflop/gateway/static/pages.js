// A list that the API gives a page at a time, newest first.

import { h, setText } from "./dom.js";
import { keyedList } from "./list.js";
import { isPointedAt } from "./pointer.js";

export function pagedList(board, section, { noun, limit, keyOf, make }) {
  const [header, list, empty] = section.querySelectorAll(":scope > :is(header, ol, ul, .empty)");
  const shown = keyedList(list, { keyOf, make });
  const cursors = [];
  let [next, filters, whenEmpty] = [null, {}, []];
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

  const pageKey = () => JSON.stringify([cursors.length, filters]);
  const isTurning = () => list.dataset.page !== pageKey();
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
    const [key, asked] = [pageKey(), { ...filters, limit, cursor: cursors.at(-1) }];
    const query = new URLSearchParams(Object.entries(asked).filter(([, value]) => value));
    const { items, next_cursor } = await board.api.poll(`v1/${noun}?${query}`);
    if (key !== pageKey()) return;
    if (!items.length && !next_cursor && !isStill() && cursors.pop()) return refresh(complete);
    next = next_cursor;
    const more = await complete(items, pushedOff(items));
    if (key !== pageKey()) return;
    const all = [...items, ...more].sort((a, b) => (keyOf(a) < keyOf(b) ? 1 : -1));
    shown.show(all, isStill());
    list.dataset.page = key;
    pager.hidden = !cursors.length && !next;
    whenEmpty.forEach((text, line) => setText(empty.children[line], text));
    empty.hidden = shown.rows.size > 0 || !pager.hidden;
    showPosition();
  }

  /** Starts again with these query parameters, and a heading and a line for an empty list. */
  function filter(parameters, words) {
    [filters, whenEmpty, next, cursors.length] = [parameters, words, null, 0];
    board.refresh();
  }

  return { rows: shown.rows, refresh, filter };
}
