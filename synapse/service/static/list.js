// The list of trials and its filters. One page of it is drawn, whatever the size of the run.

import { amend, hashOf, visitTrial } from "./address.js";
import { $, count, element, show } from "./dom.js";
import { byName, select, SORTS } from "./trials.js";

const PAGE = 100;
const FILTERS = ["q", "subject", "class", "verdict", "certainty"];
const VERDICTS = { right: "Right", wrong: "Wrong", silent: "No claim" };
const CERTAINTIES = {
  "90-100": "90% or more",
  "80-100": "80% or more",
  "60-80": "60 to 80%",
  "0-60": "Under 60%",
};
const fields = $("filters").elements;

let run,
  selection,
  matches = [],
  current,
  page;

// The trials that pass the address's filters, in its order.
export function listTrials(opened, place) {
  $("browser").hidden = !opened;
  if (opened !== run) {
    [run, selection] = [opened];
    if (run) offerFilters();
  }
  if (!run) return (matches = []);
  const wanted = Object.fromEntries([...FILTERS, "sort"].map((name) => [name, place[name]]));
  if (JSON.stringify(wanted) === selection) return matches;

  selection = JSON.stringify(wanted);
  matches = select(run.trials, wanted);
  for (const [name, value = ""] of Object.entries(wanted)) {
    if (fields[name].value !== value) fields[name].value = value;
  }
  const tally = Object.entries(VERDICTS).flatMap(([verdict, name]) => {
    const { length } = matches.filter((trial) => trial.verdict === verdict);
    return length ? `${length.toLocaleString("en")} ${name.toLowerCase()}` : [];
  });
  show(
    $("count"),
    element("b", {}, count(matches.length, "trial")),
    tally.length && `: ${tally.join(", ")}`,
  );
  $("clear").hidden = !FILTERS.some((name) => place[name]);
  current = undefined;
  drawPage(0);
  return matches;
}

export function markCurrent(trial) {
  const at = matches.indexOf(trial);
  $("previous").disabled = at < 1;
  $("next").disabled = at === matches.length - 1;
  if (!run || trial === current) return;
  current = trial;
  drawPage(at < 0 ? page : Math.floor(at / PAGE));
}

export const verdictMark = ({ verdict }) =>
  ["right", "wrong"].includes(verdict) &&
  element("span", { class: `mark ${verdict}` }, verdict === "right" ? "✓ right" : "✗ wrong");

function offerFilters() {
  const valuesOf = (name) => [...new Set(run.trials.map((trial) => trial[name]))].filter(Boolean);
  const offer = (name, choices) => {
    fields[name].replaceChildren(new Option("Any", ""));
    choices.forEach(([value, text]) => fields[name].append(new Option(text, value)));
    fields[name].parentElement.hidden = !choices.length;
  };
  for (const name of ["subject", "class"]) {
    offer(
      name,
      valuesOf(name)
        .sort(byName)
        .map((value) => [value, value]),
    );
  }
  const verdicts = valuesOf("verdict");
  offer(
    "verdict",
    Object.entries(VERDICTS).filter(([verdict]) => verdicts.includes(verdict)),
  );
  offer("certainty", valuesOf("certainty").length ? Object.entries(CERTAINTIES) : []);
  fields.sort.replaceChildren(
    ...Object.entries(SORTS).map(([value, [text]]) => new Option(text, value)),
  );
  $("judged").textContent = run.judged;
  $("run-name").textContent = run.name;

  const unjudged = run.trials.filter(
    (trial) => trial.claim && trial.truth && !trial.verdict,
  ).length;
  show(
    $("run-notes"),
    !run.manifest && "Open its .manifest.json too, for the settings that it was made with. ",
    unjudged &&
      `${count(unjudged, "claim")} cannot be judged ${run.manifest ? "here, as the calibration never met the true class" : "without it"}. `,
    run.isKept === false && "This browser could not keep the run, so a reload loses it.",
  );
}

function drawPage(number) {
  const list = $("trials");
  const [hadFocus, top] = [
    list.contains(document.activeElement),
    number === page ? list.scrollTop : 0,
  ];
  page = number;
  const rows = matches.slice(page * PAGE, (page + 1) * PAGE);
  list.replaceChildren(...rows.map(row));
  list.scrollTop = top;
  $("pages").hidden = matches.length <= PAGE;
  $("shown").textContent = `${page * PAGE + 1} to ${page * PAGE + rows.length}`;
  $("earlier").disabled = page === 0;
  $("later").disabled = (page + 1) * PAGE >= matches.length;

  // The list is one stop for Tab, and the arrow keys move within it.
  const link = list.querySelector("[aria-current]") ?? list.querySelector("a");
  if (!link) return;
  link.tabIndex = 0;
  const { offsetTop, offsetHeight } = link;
  list.scrollTop = Math.min(offsetTop, Math.max(top, offsetTop + offsetHeight - list.clientHeight));
  if (hadFocus) link.focus({ preventScroll: true });
}

function row(trial) {
  const certainty = trial.certainty !== undefined && `${Math.round(100 * trial.certainty)}%`;
  const link = element(
    "a",
    { href: hashOf({ run: run.key, trial: trial.key }), tabindex: -1 },
    element("span", {}, element("b", {}, trial.key), " ", element("small", {}, trial.class)),
    element("small", {}, certainty, " ", verdictMark(trial)),
    element("span", { class: "wide" }, gist(trial)),
  );
  if (trial === current) link.setAttribute("aria-current", "true");
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(trial);
  };
  return element("li", {}, link);
}

function gist({ claim, caption, error, keywords }) {
  const guess = caption || error || keywords.join(", ");
  return claim || (claim === "" ? element("small", {}, `No claim. ${guess}`) : guess);
}

async function open(trial) {
  await visitTrial(trial.key);
  $("trial-name").focus();
}

function step(by) {
  const trial = matches[matches.indexOf(current) + by];
  if (trial) visitTrial(trial.key);
}

$("filters").oninput = ({ target }) => amend({ [target.name]: target.value || undefined });
$("filters").onsubmit = (event) => {
  event.preventDefault();
  if (matches.length) open(matches[0]);
};
$("clear").onclick = () => {
  amend(Object.fromEntries(FILTERS.map((name) => [name, undefined])));
  fields.q.focus();
};
$("earlier").onclick = () => drawPage(page - 1);
$("later").onclick = () => drawPage(page + 1);
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("to-list").onclick = () => visitTrial(undefined);

addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (!run || ctrlKey || metaKey || altKey || target.matches("input, textarea, select")) return;
  const arrows = $("trials").contains(target) ? { ArrowDown: 1, ArrowUp: -1 } : {};
  const by = { j: 1, k: -1, ...arrows }[key];
  if (by) step(by);
  else if (key === "/") fields.q.focus();
  else return;
  event.preventDefault();
});
