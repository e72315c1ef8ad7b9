// A list that the API gives a page at a time, newest first.

import { h, keyedList, setText } from "./dom.js";

export function pagedList(board, { path, limit, noun, list, keyOf, make, empty }) {
  const shown = keyedList(list, keyOf, make);
  const cursors = [];
  let next = null;
  const position = h("span.muted.small");
  const newer = turner("Newer", () => cursors.pop());
  const older = turner("Older", () => cursors.push(next));
  const pager = h("nav.pager", { ariaLabel: `Pages of ${noun}` }, position, newer, older);
  list.tabIndex = -1;

  function turner(label, turn) {
    const button = h("button.quiet", { type: "button" }, label);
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

  /** What is in use stays in view, though newer items have pushed it off the page. */
  function pushedOff(items) {
    const isInUse = ({ element }) => element.matches(":focus-within, :has([aria-expanded=true])");
    const rows = list.dataset.page === String(cursors.length) ? [...shown.rows.values()] : [];
    const inUse = rows.filter(isInUse).map((row) => row.item);
    return next ? inUse.filter((item) => keyOf(item) <= next && !items.some(same(item))) : [];
  }

  const same = (item) => (other) => keyOf(other) === keyOf(item);

  /** `complete(page, held)` may bring the held items up to date, and add others. */
  async function refresh(complete = (page, held) => held) {
    const [depth, cursor] = [cursors.length, cursors.at(-1)];
    const query = new URLSearchParams(cursor ? { limit, cursor } : { limit });
    const { items, next_cursor } = await board.api.poll(`${path}?${query}`);
    if (depth !== cursors.length) return;
    if (!items.length && !next_cursor && cursors.pop()) return refresh(complete);
    next = next_cursor;
    const more = await complete(items, pushedOff(items));
    if (depth !== cursors.length) return;
    const all = [...items, ...more].sort((a, b) => (keyOf(a) < keyOf(b) ? 1 : -1));
    // No row moves while the pointer is on its Cancel, or the click could stop another job.
    const inPlace = () => [...shown.rows.values()].map(({ item }) => all.find(same(item)) ?? item);
    shown.show(list.querySelector(".cancel:not([hidden]):hover") ? inPlace() : all);
    list.dataset.page = depth;
    pager.hidden = !depth && !next;
    empty.hidden = shown.rows.size > 0 || !pager.hidden;
    showPosition();
  }

  return { pager, rows: shown.rows, refresh };
}
