// Lays words out round a ring, in two columns. Edges run inside it, so none crosses a word.

const PASSES = 4;

// The words in an order that keeps the `links`, which are pairs of words, short.
export function ringOrder(words, links) {
  const neighbours = new Map(words.map((word) => [word, []]));
  for (const [a, b] of links) {
    neighbours.get(a).push(b);
    neighbours.get(b).push(a);
  }
  const place = new Map();
  const walk = (word) => {
    if (place.has(word)) return;
    place.set(word, place.size);
    neighbours.get(word).forEach(walk);
  };
  words.forEach(walk);

  const length = (word) =>
    neighbours.get(word).reduce((sum, other) => {
      const apart = Math.abs(place.get(word) - place.get(other));
      return sum + Math.min(apart, words.length - apart);
    }, 0);
  const swap = (a, b) => {
    const at = place.get(a);
    place.set(a, place.get(b)).set(b, at);
  };
  for (let pass = 0; pass < PASSES; pass++) {
    words.forEach((a, at) =>
      words.slice(at + 1).forEach((b) => {
        const before = length(a) + length(b);
        swap(a, b);
        if (length(a) + length(b) >= before) swap(a, b);
      }),
    );
  }
  return [...words].sort((a, b) => place.get(a) - place.get(b));
}

// Where the edges of each of `size` words meet it, about (0, 0): down the left, up the right.
export function ringPlaces(size, radius, rowHeight) {
  const rows = Math.ceil(size / 2);
  return Array.from({ length: size }, (_, at) => {
    const side = at < rows ? -1 : 1;
    const [row, column] = side < 0 ? [at, rows] : [size - 1 - at, size - rows];
    const down = row - (column - 1) / 2;
    return {
      side,
      x: side * radius * Math.sqrt(1 - (down / (rows / 2 + 0.1)) ** 2),
      y: down * rowHeight,
    };
  });
}

// A curve that bows towards the middle, and its point at each t from 0 to 1.
export function chord(a, b) {
  const inner = Math.min(Math.abs(a.x), Math.abs(b.x));
  const bow = Math.min(30 + 0.7 * Math.abs(a.y - b.y), inner + 10);
  const via = {
    x: a.side === b.side ? a.side * (inner - bow) : (a.x + b.x) / 2,
    y: (0.85 * (a.y + b.y)) / 2,
  };
  const along = (axis, t) =>
    (1 - t) ** 2 * a[axis] + 2 * t * (1 - t) * via[axis] + t ** 2 * b[axis];
  return {
    path: `M${a.x},${a.y} Q${via.x},${via.y} ${b.x},${b.y}`,
    at: (t) => ({ x: along("x", t), y: along("y", t) }),
  };
}

// Gives each label the first of its places that is free of the boxes `taken`, or none.
export function placeLabel({ at }, width, height, taken) {
  const isFree = (box) =>
    taken.every(
      (other) =>
        2 * Math.abs(box.x - other.x) > box.width + other.width ||
        2 * Math.abs(box.y - other.y) > box.height + other.height,
    );
  const box = [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8]
    .map((t) => ({ ...at(t), width, height }))
    .find(isFree);
  if (box) taken.push(box);
  return box;
}
