// The gallery of arrays.

import { h, setText, switcher } from "./dom.js";
import { bytes, bytesOf, shapeOf, shortId } from "./format.js";
import { pagedList } from "./pages.js";
import { thumbnail } from "./preview.js";

const SHELVES = [
  [
    "",
    "Yours",
    "No arrays yet",
    "Drop a file anywhere on this page. The outputs of jobs appear here too.",
  ],
  ["named", "Named", "No array has a name", "Open an array to give it one."],
  [
    "shared",
    "Shared with you",
    "Nothing is shared with you",
    "Its owner shares an array with the name of your API key.",
  ],
];

export function arraysSection(board, section) {
  const pages = pagedList(board, section, {
    noun: "arrays",
    limit: 12,
    keyOf: (array) => array.ref,
    make: (array) => tile(board, array),
  });

  function choose(only) {
    const [, , ...whenEmpty] = SHELVES.find(([value]) => value === only);
    pages.filter({ only }, whenEmpty);
  }
  section.querySelector("h2").after(switcher("Arrays to list", SHELVES, "", choose));
  choose("");

  // One at a time, and only those still shown: a busy service replaces them faster than we draw.
  let isDrawing = false;
  async function drawAll() {
    if (isDrawing) return;
    isDrawing = true;
    const undrawn = () => [...pages.rows.values()].find((row) => !row.isDrawn);
    try {
      for (let row; (row = undrawn()) && (row.isDrawn = await row.draw()););
    } finally {
      isDrawing = false;
    }
  }

  return {
    async refresh() {
      await pages.refresh((page, held) => {
        board.known.list(page);
        return held.filter(({ ref }) => !board.known.isGone(ref));
      });
      drawAll();
    },
  };
}

function tile(board, array) {
  const { element: picture, badge, draw } = thumbnail(board.api, array);
  const [title, about, sharing] = [h("strong.clipped"), h("span"), h("span.sharing")];
  const button = h(
    "button.tile",
    { ariaHasPopup: "dialog", ariaExpanded: "false" },
    picture,
    h("span.caption", title, " ", badge),
    h(
      "span.caption.muted",
      h("span.clipped", sharing, about),
      " ",
      h("span.mono", shortId(array.ref)),
    ),
  );
  button.onclick = async () => {
    button.ariaExpanded = "true";
    await board.showArray(array);
    button.ariaExpanded = "false";
  };

  function update(latest) {
    array = latest;
    const name = board.known.nameOf(array);
    setText(title, name ?? shapeOf(array));
    setText(about, `${array.dtype} · ${name ? shapeOf(array) : bytes(bytesOf(array))}`);
    setText(
      sharing,
      array.owner ? `from ${array.owner} · ` : array.shared_with?.length ? "shared · " : "",
    );
    button.classList.toggle("named", Boolean(array.alias));
    button.title = [name, array.columns?.join(", ")].filter(Boolean).join("\n");
  }
  return { element: h("li", button), update, draw };
}
