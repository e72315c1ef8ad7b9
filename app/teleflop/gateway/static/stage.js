// An array's large picture, with the controls that choose what it shows and the notes beneath it.

import { waysOf } from "./axes.js";
import { actionButton, fill, h, switcher } from "./dom.js";
import { cellsFor, figure } from "./figure.js";
import { count, isSparse, percent } from "./format.js";
import { extremes, isLog, isMap, pictureOf, spellApart } from "./picture.js";
import { NOT_FINITE_COLOUR, ZERO_COLOUR } from "./plot.js";

const VIEWS = { real: "Real", imaginary: "Imaginary", log_magnitude: "Log magnitude" };

/** `guarded` wraps an action so that its failure is shown. `way()` is how the array is shown. */
export function stageOf(api, array, width, guarded) {
  const [stage, notes, views] = [h("div.stage", { tabIndex: -1 }), h("div.notes"), h("div")];
  const ways = waysOf(array);
  let [way, query, turn] = [ways[0], { layer: 0 }];

  const draw = guarded(async () => {
    const mine = (turn = Symbol());
    stage.ariaBusy = "true";
    const asked = { ...cellsFor(way, width), ...query };
    const coming = pictureOf((path) => api.insist(path), array, way, asked);
    const picture = await coming.finally(() => mine === turn && (stage.ariaBusy = null));
    if (mine !== turn) return;
    if (!views.firstChild && !isSparse(array)) fill(views, viewSwitch(picture, change));
    layers.hidden = picture.layers < 2;
    layer.max = picture.layers - 1;
    fill(total, `of 0 to ${count(picture.layers - 1)}`);
    fill(stage, figure(picture));
    if (notes.contains(document.activeElement)) stage.focus();
    fill(
      notes,
      remarks(picture, query, () => change({ max_bytes: 2 ** 53 })),
    );
  });

  function change(changes) {
    const entries = Object.entries({ ...query, ...changes });
    query = Object.fromEntries(entries.filter(([, value]) => value !== ""));
    return draw();
  }

  const title = "Leave it empty to overlay them all.";
  const layer = h("input", { type: "number", min: 0, value: 0, placeholder: "all", title });
  layer.onchange = () => layer.reportValidity() && change({ layer: layer.value });
  const total = h("span");
  const layers = h("label.layer", { hidden: true }, "Layer", layer, total);
  const choice = h(
    "select",
    { ariaLabel: "Show" },
    ways.map(({ name }) => new Option(name)),
  );
  choice.onchange = () => {
    way = ways[choice.selectedIndex];
    change({ layer: (layer.value = 0) });
  };

  draw();
  const controls = h("div.buttons.controls", ways.length > 1 && choice, layers, views);
  return { elements: [controls, stage, notes], way: () => way };
}

function viewSwitch(picture, change) {
  const isReal = !picture.views.includes("imaginary");
  const names = picture.views.map((view) => [
    view,
    view === "real" && isReal ? "Values" : VIEWS[view],
  ]);
  return switcher("View", names, picture.view, (view) => change({ view }));
}

/** What the eye cannot tell from the picture. */
function remarks(picture, query, readAll) {
  const { cell_rows, cell_columns, rows, columns, negative_infinities: below } = picture;
  const layers = "layer" in query ? 1 : picture.layers;
  const range = extremes(picture) && spellApart(picture, extremes(picture), 6);
  const [from, all] = isLog(picture)
    ? ["Magnitudes from", "Magnitudes are"]
    : ["From", "Values are"];
  const tally = (many, words, colour = NOT_FINITE_COLOUR) =>
    many > 0 && h("span.swatch", { style: `--colour: ${colour}` }, `${count(many)} ${words}`);
  const cell = (isMap(picture) ? [cell_rows, cell_columns] : [cell_columns]).map(count).join(" × ");
  const how = {
    line: "The band spans each run",
    heat_map: `A cell shows the ${isLog(picture) ? "largest" : "most extreme"}`,
    image: "A pixel stands for a block",
    spy: "A mark is an entry in a block",
  }[picture.kind];
  const share = picture.elements_read / (layers * rows * columns);
  return [
    h(
      "p.muted.small",
      range && h("span", `${range.length > 1 ? from : all} ${range.join(" to ")}.`),
      cell_rows * cell_columns > 1 && h("span", `${how} of ${cell} elements.`),
      layers > 1 && h("span", `${count(layers)} layers are overlaid.`),
      tally(picture.nans, "NaN"),
      tally(picture.positive_infinities + (isLog(picture) ? 0 : below), "infinite"),
      tally(isLog(picture) ? below : 0, "zero", isMap(picture) ? ZERO_COLOUR : "var(--muted)"),
    ),
    picture.sampled &&
      h(
        "p.problem.warn",
        h("strong", "Sampled"),
        ` ${share < 0.01 ? "Under 1%" : percent(share)} of the elements were read, so a spike may be missing. `,
        actionButton(".link", "Read them all", readAll),
      ),
  ];
}
