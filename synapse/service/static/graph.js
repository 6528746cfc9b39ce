// Draws the linked words. In a crowd, only facts and the chosen word's edges are labelled.

import { $, shape } from "./dom.js";
import { chord, placeLabel, ringOrder, ringPlaces } from "./ring.js";
import { arrowHead, fitted, textWidth, WORD_HEIGHT, wordShape } from "./shapes.js";

const CROWD = 14; // more links than this are not all labelled, until a zoom makes room
const MOST_ZOOM = 4;
const pane = $("graph");

let statuses,
  links,
  order = [],
  chosen,
  onChoice,
  zoom = 1;

// `listener` is told the word that the user has chosen, or undefined.
export function drawGraph({ words, edges, record }, listener) {
  statuses = new Map(words.map(({ word, status }) => [word, status]));
  links = linksOf(edges, record.facts);
  const linked = new Set(links.flatMap(({ ends }) => ends));
  order = ringOrder(
    [...statuses.keys()].filter((word) => linked.has(word)),
    links.map(({ ends }) => ends),
  );
  onChoice = listener;
  choose(linked.has(chosen) ? chosen : undefined);
}

// All the edges between two words are one link. Facts come first, then the heaviest.
function linksOf(edges, facts) {
  const byPair = new Map();
  for (const edge of [...facts, ...edges]) {
    const pair = JSON.stringify([edge.start, edge.end].sort());
    if (!byPair.has(pair)) {
      byPair.set(pair, {
        ends: [edge.start, edge.end],
        relations: new Set(),
        isFact: facts.includes(edge),
      });
    }
    byPair.get(pair).relations.add(edge.relation);
  }
  return [...byPair.values()];
}

function choose(word) {
  const hadFocus = order.indexOf(pane.querySelector(":focus > title")?.textContent);
  chosen = word;
  draw();
  pane.querySelectorAll(".word")[hadFocus]?.focus({ preventScroll: true });
  onChoice(word);
}

function draw() {
  $("zoom").hidden = pane.hidden = !order.length;
  $("zoom-out").disabled = $("zoom-fit").disabled = zoom === 1;
  $("zoom-in").disabled = zoom === MOST_ZOOM;
  if (!order.length || !pane.offsetWidth) return pane.replaceChildren();

  // Half of a zoom makes things larger, and half makes room for more labels.
  const scale = Math.sqrt(zoom);
  const width = Math.min(pane.offsetWidth - 2, 340 + 30 * order.length) * scale;
  const rows = Math.ceil(order.length / 2);
  const rowHeight = Math.min(Math.max(360 / rows, 46), 72) * scale;
  const height = (rows - 1) * rowHeight + 2 * WORD_HEIGHT;
  const labels = order.map((word) => fitted(word, width / 3));
  const radius = width / 2 - Math.max(...labels.map((label) => label.width)) - 6;
  const places = ringPlaces(order.length, radius, rowHeight);
  const boxes = places.map(({ x, y, side }, at) => ({
    ...labels[at],
    word: order[at],
    x: x + (side * labels[at].width) / 2,
    y,
    height: WORD_HEIGHT,
  }));

  const [lines, names, taken] = [[], [], [...boxes]];
  for (const { ends, relations, isFact } of links) {
    const curve = chord(...ends.map((word) => places[order.indexOf(word)]));
    const isCalm = links.length <= CROWD * zoom ** 2;
    const isShown = chosen === undefined ? isFact || isCalm : ends.includes(chosen);
    const look = `link ${isFact ? "fact" : ""} ${isShown ? "" : chosen === undefined ? "faint" : "faded"}`;
    const head = isShown && arrowHead(curve.at(0.93), curve.at(1));
    lines.unshift(shape("g", { class: look }, shape("path", { d: curve.path }), head));
    const text = `${[...relations][0]}${relations.size > 1 ? ` +${relations.size - 1}` : ""}`;
    const box = isShown && placeLabel(curve, textWidth(text, 11) + 8, 20, taken);
    if (box)
      names.push(
        shape("text", { class: `relation ${isFact ? "fact" : ""}`, x: box.x, y: box.y }, text),
      );
  }
  const frame = {
    viewBox: `${-width / 2} ${-height / 2} ${width} ${height}`,
    width: width * scale,
    height: height * scale,
  };
  pane.replaceChildren(shape("svg", frame, ...lines, ...names, ...boxes.map(wordButton)));
  pane.classList.toggle("zoomed", zoom > 1);
}

function wordButton(box) {
  const { word } = box;
  const node = wordShape(box, statuses.get(word), {
    role: "button",
    tabindex: 0,
    "aria-pressed": word === chosen,
  });
  node.onclick = () => choose(word === chosen ? undefined : word);
  node.onkeydown = (event) => {
    if (![" ", "Enter"].includes(event.key)) return;
    event.preventDefault();
    node.onclick();
  };
  return node;
}

// The middle of a ring holds no word, so a zoom closes in on the chosen one, or the first.
function zoomBy(factor) {
  zoom = Math.min(Math.max(zoom * factor, 1), MOST_ZOOM);
  draw();
  const word = pane.querySelectorAll(".word")[order.indexOf(chosen ?? order[0])];
  const [box, view] = [word, pane].map((node) => node.getBoundingClientRect());
  pane.scrollBy(
    box.x - view.x + (box.width - view.width) / 2,
    box.y - view.y + (box.height - view.height) / 2,
  );
}

$("zoom-in").onclick = () => zoomBy(1.5);
$("zoom-out").onclick = () => zoomBy(1 / 1.5);
$("zoom-fit").onclick = () => zoomBy(0);
pane.addEventListener(
  "wheel",
  (event) => {
    if (!event.ctrlKey) return; // a trackpad's pinch comes as this too
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 200));
  },
  { passive: false },
);
pane.onpointermove = ({ buttons, pointerType, movementX, movementY }) => {
  if (buttons && pointerType === "mouse") pane.scrollBy(-movementX, -movementY);
};

let drawnWidth;
new ResizeObserver(() =>
  requestAnimationFrame(() => {
    if (drawnWidth !== (drawnWidth = pane.offsetWidth)) draw();
  }),
).observe(pane);
