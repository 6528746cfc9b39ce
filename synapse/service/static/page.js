// Sends the controls to /v1/explain and shows the answer. Users' text only ever becomes text nodes.

import { draw } from "./graph.js";

const $ = (id) => document.getElementById(id);
const NUMBERS_AND_METHOD = ["protected", "min_weight", "method"];
const streams = [...$("streams").elements];

let offer; // the answer of /v1/settings
let otherOptions = {}; // those of an opened manifest that have no control
let run = [];
let record; // the run's trial on show, until its keywords or class are edited
let pending = new AbortController();
let timer;

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function report(problem) {
  $("problem").textContent = problem?.message ?? "";
  $("problem").hidden = !problem;
  $("result").classList.toggle("stale", Boolean(problem));
}

// Runs `work`, and shows its failure unless a newer request has taken its place.
const reporting = (work) => async (...given) => {
  try {
    await work(...given);
  } catch (problem) {
    if (problem.name !== "AbortError") report(problem);
  }
};

async function ask(path, request = {}) {
  const key = $("key").value.trim();
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { ...request, headers });
  $("login").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(key ? "That key is wrong." : "Enter the API key.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

const refresh = reporting(async (decoder = "consensus") => {
  clearTimeout(timer);
  pending.abort();
  pending = new AbortController();
  const query = new URLSearchParams({
    ...otherOptions,
    ...Object.fromEntries(NUMBERS_AND_METHOD.map((name) => [name, $(name).value])),
    without: streams.filter((box) => !box.checked).map((box) => box.value),
    decoder,
  });
  const trial = record ?? { keywords: $("keywords").value, label: $("label").value };
  const request = { method: "POST", body: JSON.stringify(trial), signal: pending.signal };
  show(await ask(`v1/explain?${query}`, request));
  report();
});

function show(explanation) {
  const { record: now, words } = explanation;
  const noted = (tag, text, note) => element(tag, element("span", text), element("small", note));
  draw(explanation);
  $("trial").textContent = now.id ? `Trial ${now.id}` : "";
  showClaim(explanation, noted);
  $("captions").replaceChildren(...captions(explanation).map((pair) => noted("p", ...pair)));
  $("facts").replaceChildren(...now.facts.map((f) => noted("li", f.text, `weight ${f.weight}`)));
  $("exemplars").replaceChildren(...now.exemplars.map(({ caption, score }) =>
    noted("li", caption, score === null ? "by class" : `cosine ${score.toFixed(2)}`)));
  $("prompt").textContent = now.prompt;
  $("words").replaceChildren(...words.map(({ word, score, degree, status, reason }, rank) => {
    const chip = Object.assign(element("span", word), { className: status });
    const cells = [rank + 1, chip, score?.toFixed(3) ?? "", degree, status, reason];
    return element("tr", ...cells.map((cell) => element("td", cell)));
  }));
}

function showClaim({ record: now, no_claim_because: lack }, noted) {
  const { claim, claim_words: words = [], probabilities } = now;
  const flows = words.slice(0, 5).map((word) => `${word} ${probabilities[word].toFixed(2)}`);
  const from = words.some((word) => word !== claim.concept) ? `, from ${flows.join(", ")}` : "";
  const said = claim
    ? [claim.text, `Probability ${claim.probability.toFixed(2)}${from}`]
    : ["None.", lack ? `It can get none: ${lack}.` : "Nothing can be told from this trial."];
  $("claim").hidden = claim === undefined && !lack;
  $("claim").replaceChildren(element("h2", "Claim"), noted("p", ...said));
}

// Each caption with its origin. A run's own caption stands for as long as its prompt does.
function captions({ record: now, same_as_run: same }) {
  const textOf = ({ caption, error }) => caption ?? `No caption. ${error ?? ""}`;
  const found = [];
  if (!same || now.decoder !== "consensus") found.push([textOf(now), `By ${now.decoder}`]);
  if (record && "caption" in record) {
    const other = same === false ? ", from another prompt" : "";
    found.push([textOf(record), `In the run, by ${record.decoder ?? "its decoder"}${other}`]);
  }
  if (now.reference) found.push([now.reference, "Reference, which decoding never reads"]);
  return found;
}

function setControls(settings) {
  const all = { ...offer.defaults, ...settings };
  NUMBERS_AND_METHOD.forEach((name) => ($(name).value = all[name]));
  streams.forEach((box) => (box.checked = !all.without.includes(box.value)));
  const rest = Object.keys(offer.defaults).filter((name) => !$(name) && name in settings);
  otherOptions = Object.fromEntries(rest.map((name) => [name, settings[name]]));
}

function step(position) {
  position = Math.min(Math.max(Math.round(position), 1), run.length);
  record = run[position - 1];
  $("position").value = position;
  $("previous").disabled = position === 1;
  $("next").disabled = position === run.length;
  $("keywords").value = [record.keywords ?? []].flat().join(", ");
  $("label").value = record.label ?? "";
  refresh();
}

async function readRun(file) {
  let stream = file.stream();
  if (file.name.endsWith(".gz")) stream = stream.pipeThrough(new DecompressionStream("gzip"));
  const records = (await new Response(stream).text()).split("\n").flatMap((line, index) => {
    try {
      return line.trim() ? { ...JSON.parse(line) } : [];
    } catch {
      throw new Error(`${file.name}, line ${index + 1}, is not JSON. A run is JSON Lines.`);
    }
  });
  if (!records.length) throw new Error(`${file.name} holds no records.`);
  return records;
}

const open = reporting(async () => {
  for (const file of $("file").files) {
    if (file.name.endsWith(".manifest.json")) setControls(JSON.parse(await file.text()).settings);
    else run = await readRun(file);
  }
  $("stepper").hidden = !run.length;
  $("count").textContent = `of ${run.length}`;
  run.length ? step(1) : refresh();
});

const start = reporting(async () => {
  offer = await ask("v1/settings");
  $("credit").textContent = offer.credit;
  $("method").replaceChildren(...offer.methods.map((name) => new Option(name)));
  setControls({});
  // A language model costs time or money, so it is asked by a click and never by a keystroke.
  const models = offer.decoders.filter((name) => name !== "consensus");
  $("models").replaceChildren(...models.map((name) => {
    const button = element("button", `Ask ${name}`);
    button.onclick = async () => {
      button.disabled = true;
      await refresh(name);
      button.disabled = false;
    };
    return button;
  }));
  await refresh();
});

$("controls").oninput = ({ target }) => {
  if (target === $("keywords") || target === $("label")) record = undefined;
  clearTimeout(timer);
  timer = setTimeout(offer ? refresh : start, 150);
};
$("controls").onsubmit = (event) => event.preventDefault();
$("login").onsubmit = (event) => {
  event.preventDefault();
  start();
};
$("file").onchange = open;
$("previous").onclick = () => step(Number($("position").value) - 1);
$("next").onclick = () => step(Number($("position").value) + 1);
$("position").onchange = () => step(Number($("position").value));
start();
