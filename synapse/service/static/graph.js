// Draws an explanation's subgraph. Shape and border tell the words apart, as well as colour.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const ROW = { words: 7, height: 46, gap: 16 };

const cy = cytoscape({
  container: document.getElementById("graph"),
  userZoomingEnabled: false,
  autounselectify: true,
  maxZoom: 1.25,
  style: Object.entries({
    node: {
      label: "data(word)", width: "data(width)", height: 32, color: colour("ink"),
      "font-size": 14, "text-valign": "center", "text-wrap": "ellipsis", "text-max-width": 180,
      shape: "rectangle", "border-width": 1.5,
    },
    "node.protected": {
      "background-color": colour("protected-fill"), "border-color": colour("protected"),
      "border-style": "double", "border-width": 5,
    },
    "node.kept": {
      "background-color": colour("kept-fill"), "border-color": colour("kept"),
      shape: "round-rectangle", "corner-radius": 16,
    },
    "node.dropped": {
      "background-color": "white", "border-color": colour("faint"), "border-style": "dashed",
      color: colour("faint"),
    },
    edge: {
      label: "data(relations)", width: 1.2, color: colour("faint"), "font-size": 10,
      "curve-style": "bezier", "control-point-step-size": 44, "target-arrow-shape": "vee",
      "line-color": "#b4c0ca", "target-arrow-color": "#b4c0ca", "text-rotation": "autorotate",
      "text-wrap": "wrap", "text-background-color": "white", "text-background-opacity": 1,
    },
    "edge.fact": {
      width: 3, color: colour("kept"), "font-weight": "bold", "z-index": 1,
      "line-color": colour("kept"), "target-arrow-color": colour("kept"),
    },
  }).map(([selector, style]) => ({ selector, style })),
});
cy.on("resize", () => cy.fit(undefined, 12));

let drawn;

export function draw({ words, edges, record }) {
  // Ids are ranks, so that no word is ever read as a selector.
  const ids = new Map(words.map(({ word }, rank) => [word, `${rank}`]));
  const pairOf = ({ start, end }) => `${ids.get(start)}-${ids.get(end)}`;
  const pairs = Map.groupBy(edges, pairOf);

  const shape = JSON.stringify([[...ids.keys()], edges]);
  if (shape !== drawn) {
    drawn = shape;
    cy.elements().remove();
    cy.add([...ids].map(([word, id]) => ({ data: { id, word, width: widthOf(word) } })));
    cy.add([...pairs].map(([id, parallel]) => {
      const [source, target] = id.split("-");
      return { data: { id, source, target, relations: parallel.map((e) => e.relation).join("\n") } };
    }));
    arrange();
  }
  const facts = new Set(record.facts.map(pairOf));
  cy.nodes().forEach((node) => void node.classes(words[node.id()].status));
  cy.edges().forEach((edge) => void edge.toggleClass("fact", facts.has(edge.id())));
}

const widthOf = (word) => Math.min(200, 28 + 8 * word.length);

// Linked words are laid out by their edges, the same way each time. Isolated ones go in rows below.
function arrange() {
  const linked = cy.edges().connectedNodes();
  const group = linked.union(cy.edges());
  group.layout({ name: "circle", fit: false }).run();
  group.layout({
    name: "cose", animate: false, fit: false, componentSpacing: 70, gravity: 0.4,
    idealEdgeLength: () => 110, nodeRepulsion: () => 400000, nodeOverlap: 40,
  }).run();
  // Stretch or squeeze the layout to the panel, within reason, so that text keeps its size.
  const alone = cy.nodes().difference(linked);
  const box = linked.boundingBox();
  const factor = (room, size) => Math.min(Math.max(room / size, 0.8), 1.6);
  const across = factor(cy.width() - 60, box.w);
  const down = factor(cy.height() - 70 - Math.ceil(alone.length / ROW.words) * ROW.height, box.h);
  linked.positions((node) => ({ x: node.position("x") * across, y: node.position("y") * down }));

  const { x1, w, y2 } = linked.boundingBox();
  for (let first = 0; first < alone.length; first += ROW.words) {
    const row = alone.slice(first, first + ROW.words);
    const y = y2 + 50 + (first / ROW.words) * ROW.height;
    let x = x1 + w / 2 - row.reduce((sum, node) => sum + node.data("width") + ROW.gap, 0) / 2;
    row.forEach((node) => {
      node.position({ x: x + (node.data("width") + ROW.gap) / 2, y });
      x += node.data("width") + ROW.gap;
    });
  }
  cy.fit(undefined, 12);
}
