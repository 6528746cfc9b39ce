// The stages of a trial: words, edges, facts, exemplars and prompt.

import { $, element, show } from "./dom.js";
import { drawGraph } from "./graph.js";

const row = (text, note) =>
  element("li", {}, element("span", {}, text), element("small", {}, note));
const chip = ({ word, status }) => element("span", { class: status }, word);

export function showWhy(trial, explanation) {
  $("why").hidden = !explanation;
  if (!explanation) return;
  const { record, words, edges, lacks, same_as_run: isSame } = explanation;
  $("why-of").textContent =
    isSame === false ? `for the what-if${lacks.length ? ", which is not exact" : ""}` : "";
  drawGraph(explanation, (word) => listEdges(edges, word));
  const alone = words.filter(({ word }) => !edges.some((edge) => touches(edge, word)));
  show($("alone"), alone.length && element("small", {}, "No edges:"), ...alone.map(chip));

  $("words").replaceChildren(
    ...words.map((word, rank) => {
      const why = word.status === "dropped" ? `dropped: ${word.reason}` : word.reason;
      const cells = [rank + 1, chip(word), word.score?.toFixed(3), word.degree, why];
      return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
    }),
  );
  $("facts").replaceChildren(
    ...record.facts.map(({ text, weight }) => row(text, `weight ${weight}`)),
  );
  $("exemplars").replaceChildren(
    ...record.exemplars.map(({ caption, score }) =>
      row(caption, score === null ? "by class" : `cosine ${score.toFixed(2)}`),
    ),
  );
  $("prompt").textContent = record.prompt;
  $("other-prompt").hidden = isSame !== false;
  $("other-prompt").lastElementChild.textContent = trial?.prompt;
}

const touches = ({ start, end }, word) => start === word || end === word;

function listEdges(edges, word) {
  const listed = word === undefined ? edges : edges.filter((edge) => touches(edge, word));
  $("edges-title").textContent =
    `Edges${word === undefined ? "" : ` of ${word}`} (${listed.length})`;
  $("edges").replaceChildren(
    ...listed.map(({ text, relation, weight }) => row(text, `${relation} ${weight}`)),
  );
}
