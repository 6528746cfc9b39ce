// Words and arrows in SVG. Shape and border tell words apart, as well as colour.

import { shape } from "./dom.js";

export const WORD_HEIGHT = 28;
const PADDING = 20;

const ruler = document.createElement("canvas").getContext("2d");

export function textWidth(text, size) {
  ruler.font = `${size}px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

// The word, shortened to fit in `room`, and the width of its box.
export function fitted(word, room) {
  const letters = [...word];
  let text = word;
  while (textWidth(text, 13) + PADDING > room && letters.pop()) text = `${letters.join("")}…`;
  return { text, width: textWidth(text, 13) + PADDING };
}

export function wordShape({ word, text, x, y, width }, status, attributes = {}) {
  const box = (inset) =>
    shape("rect", {
      x: inset - width / 2,
      y: inset - WORD_HEIGHT / 2,
      width: width - 2 * inset,
      height: WORD_HEIGHT - 2 * inset,
      rx: status === "kept" ? WORD_HEIGHT / 2 : 0,
    });
  return shape(
    "g",
    { class: `word ${status}`, transform: `translate(${x} ${y})`, ...attributes },
    shape("title", {}, word),
    box(0),
    status === "protected" && box(3),
    shape("text", {}, text),
  );
}

// A head at `tip`, on a line that comes from `from`.
export function arrowHead(from, tip) {
  const degrees = (180 / Math.PI) * Math.atan2(tip.y - from.y, tip.x - from.x);
  const transform = `translate(${tip.x} ${tip.y}) rotate(${degrees})`;
  return shape("path", { class: "head", d: "M0,0 L-10,-4.5 L-10,4.5 Z", transform });
}
