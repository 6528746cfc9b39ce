// The paths between two words, each drawn from top to bottom above its sentence.

import { amend } from "./address.js";
import { ask } from "./api.js";
import { $, element, shape, show } from "./dom.js";
import { isCancelled, wordsFor } from "./problems.js";
import { arrowHead, fitted, WORD_HEIGHT, wordShape } from "./shapes.js";

const WIDTH = 200;
const STEP = 84;
const fields = $("pair").elements;

let asked, pending;

export function suggestWords(words) {
  const known = words.filter(({ concept }) => concept);
  $("trial-words").replaceChildren(...known.map(({ word }) => element("option", { value: word })));
}

// The edges that count are those of the what-if.
export async function showPaths({ from = "", to = "" }, { min_weight, consensus_edges }) {
  $("related").hidden = false;
  const query = { start: from, end: to, min_weight, consensus_edges };
  if (asked === (asked = JSON.stringify(query))) return;
  [fields.from.value, fields.to.value] = [from, to];
  pending?.abort();
  const { signal } = (pending = new AbortController());
  let [paths, note] = [[]];
  if (from && to) {
    $("paths").ariaBusy = true;
    try {
      paths = await ask("path", { query, signal });
      if (!paths.length) note = `No path of up to three edges was found between ${from} and ${to}.`;
    } catch (error) {
      if (isCancelled(error)) return;
      note = wordsFor(error);
    }
  }
  $("paths").ariaBusy = false;
  $("paths").replaceChildren(...paths.map(card));
  show($("no-paths"), note);
}

function card({ concepts, edges, score, text }) {
  const words = concepts.map((concept, at) => {
    const word = concept.replaceAll("_", " ");
    const box = { word, ...fitted(word, WIDTH - 4), x: 0, y: at * STEP };
    return wordShape(box, at % edges.length ? "kept" : "protected");
  });
  const links = edges.flatMap(({ start, relation }, at) => {
    const ends = [at * STEP + WORD_HEIGHT / 2, (at + 1) * STEP - WORD_HEIGHT / 2];
    const [tail, tip] = (start === concepts[at] ? ends : ends.reverse()).map((y) => ({ x: 0, y }));
    const line = shape("path", { d: `M0,${tail.y} V${tip.y}` });
    return [
      shape("g", { class: "link" }, line, arrowHead(tail, tip)),
      shape("text", { class: "relation", y: (at + 0.5) * STEP }, fitted(relation, WIDTH).text),
    ];
  });
  const height = edges.length * STEP + WORD_HEIGHT + 4;
  const frame = { viewBox: `${-WIDTH / 2} ${-WORD_HEIGHT / 2 - 2} ${WIDTH} ${height}`, width: WIDTH };
  return element(
    "div",
    { class: "card" },
    shape("svg", { ...frame, "aria-hidden": true }, ...links, ...words),
    element("p", {}, text),
    element("small", {}, `score ${Number(score.toPrecision(2))}`),
  );
}

$("pair").onsubmit = (event) => {
  event.preventDefault();
  asked = undefined; // so that a question that failed can be asked again
  amend({ from: fields.from.value.trim(), to: fields.to.value.trim() });
};
