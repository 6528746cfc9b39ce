// Makes the page show what its address says.

import { address, follow, visit } from "./address.js";
import { ask, KeyProblem } from "./api.js";
import { $, count, show } from "./dom.js";
import { listTrials, markCurrent } from "./list.js";
import { showModels } from "./models.js";
import { showOutcome } from "./outcome.js";
import { showPaths, suggestWords } from "./paths.js";
import { isCancelled, Problem, report, wordsFor } from "./problems.js";
import { chooseFiles, nameIn, readRun } from "./run_files.js";
import { showSettings } from "./settings.js";
import { filesOf, forget, keep } from "./shelf.js";
import { showStimulus } from "./stimulus.js";
import { showWhy } from "./why.js";

const PAUSE = 150; // ms without a keystroke before the service is asked

let offer; // the answer of /v1/settings
let run;
let onShow = {}; // the trial, and the request that was last made of it
let pending;

async function update() {
  report();
  const key = address().run;
  if (key !== run?.key) {
    const files = key && (await filesOf(key));
    const restored = files ? await read(files) : undefined;
    if (key !== address().run) return; // the user has gone on meanwhile
    run = restored;
  }
  const place = address();
  const matches = listTrials(run, place);
  const isOwn = !place.run || place.own;
  const trial = isOwn ? null : place.trial ? run?.byKey.get(place.trial) : matches[0];
  markCurrent(trial);
  document.body.dataset.view = run && !isOwn && !(place.trial && trial) ? "list" : "trial";
  $("own").hidden = !place.run;
  $("trial").hidden = trial === undefined;
  if (place.run && !run) {
    report(
      new Problem(
        `This address is of ${nameIn(place.run)}, which this browser does not have. Open it.`,
      ),
    );
  } else if (trial === undefined && place.trial) {
    report(new Problem(`${run.name} has no trial ${place.trial}.`));
  }
  if (trial !== undefined) return showTrial(trial, place);
  pending?.abort();
  onShow = {};
}

// What the run recorded is shown at once, and needs no service.
function showTrial(trial, place) {
  const isNew = trial !== onShow.trial || run !== onShow.run;
  if (isNew) {
    onShow = { trial, run };
    showOutcome(run, trial);
  }
  if (!offer) return void connect();
  const request = showSettings(offer, run, trial, place);
  showStimulus(offer.fixed.pictures && trial?.stimulus);
  showModels(offer, trial ? `${run.key} ${trial.key}` : "", request);
  showPaths(place, request.query);
  if (JSON.stringify(request) === onShow.request) return;
  onShow.request = JSON.stringify(request);
  explain(trial, request, isNew ? 0 : PAUSE);
}

async function explain(trial, { query, body, changes }, pause) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  $("trial").ariaBusy = true;
  await new Promise((resolve) => setTimeout(resolve, pause));
  let explanation, failure;
  try {
    explanation = await ask("what-if", { query: { ...query, decoder: "consensus" }, body, signal });
  } catch (error) {
    if (isCancelled(error)) return;
    failure = wordsFor(error);
  }
  if (signal.aborted) return;
  if (failure) onShow.request = undefined; // so that the next update tries again
  $("trial").ariaBusy = false;
  show($("trial-problem"), failure);
  showOutcome(run, trial, explanation, changes);
  showWhy(trial, explanation);
  suggestWords(explanation?.words ?? []);
}

async function connect() {
  try {
    const offered = await ask("settings");
    offer ??= offered;
  } catch (error) {
    if (error instanceof KeyProblem && !$("key").value) return; // the form says so
    throw error;
  }
  $("credit").textContent = offer.credit;
  $("what-if").hidden = false;
  await update();
}

async function read(files) {
  const tell = (records) => {
    $("reading").hidden = false;
    $("reading").firstElementChild.textContent =
      `Reading ${files.run.name}: ${count(records, "trial")}`;
  };
  tell(0);
  try {
    return await readRun(files, tell);
  } finally {
    $("reading").hidden = true;
  }
}

async function open(picked) {
  if (!picked.length) return;
  const opened = await read(await chooseFiles(picked, run));
  opened.isKept = await keep(opened);
  run = opened;
  // Another run starts afresh. The one that the address asks for opens at that place.
  await visit(address().run === run.key ? address() : { run: run.key });
}

$("file").onchange = ({ target }) => {
  open([...target.files]);
  target.value = ""; // so that the same file can be picked again
};
addEventListener(
  "dragover",
  (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
);
addEventListener("drop", (event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  open([...event.dataTransfer.files]);
});
$("close").onclick = async () => {
  await forget(run.key);
  await visit({});
};
$("own").onclick = () => visit(run ? { run: run.key, own: 1 } : {});
$("login").onsubmit = (event) => {
  event.preventDefault();
  connect();
};
follow(update);
update();
