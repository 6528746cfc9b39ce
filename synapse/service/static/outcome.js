// The top of a trial: its claim, its captions and its reference.

import { $, count, element, show } from "./dom.js";
import { verdictMark } from "./list.js";
import { trialOf } from "./trials.js";

const saying = (text, ...notes) =>
  element("div", { class: "saying" }, element("p", {}, text), element("small", {}, ...notes));

// A caption in a box, so that several can stand side by side.
export const card = (text, ...notes) => element("div", { class: "card" }, saying(text, ...notes));

// The service's answer, marked as being what `decode` would write or not.
export function answerCard({ record, lacks }, ...origin) {
  const mark = lacks.length
    ? element("span", { class: "mark inexact" }, "Not exact")
    : element("span", { class: "mark exact", title: "What synapse decode would write" }, "Exact");
  const box = card(record.caption ?? `No caption. ${record.error ?? ""}`, mark, " ", ...origin);
  box.classList.toggle("inexact", lacks.length > 0);
  box.append(...lacks.map((lack) => element("small", { class: "lack" }, `It lacks ${lack}`)));
  return box;
}

// `trial` is the run's, or null for typed words. `explanation` is absent until the service answers.
export function showOutcome(run, trial, explanation, changes = []) {
  $("trial-name").textContent = trial ? `Trial ${trial.key}` : "Your own words";
  document.title = trial ? `${trial.key} · ${run.name} · SYNAPSE` : "SYNAPSE";
  $("stepper").hidden = !run;
  $("about").textContent = trial ? about(trial).filter(Boolean).join(" · ") : run ? "" : WELCOME;

  const claims = claimsOf(trial, explanation);
  show($("claim"), claims.length && element("h3", {}, "Claim"), ...claims);
  $("captions").replaceChildren(...captionsOf(trial, explanation, changes));
  const references = trial?.references.map((text) => element("p", {}, text)) ?? [];
  show(
    $("reference"),
    references.length &&
      element("h3", {}, "Reference ", element("small", {}, "which decoding never reads")),
    ...references,
  );
  show(
    $("notes"),
    ...(explanation?.notes ?? []).map((note) => element("p", { class: "note" }, note)),
  );
}

const WELCOME = "Open a run, with its .manifest.json, to go through its trials.";

const about = ({ subject, stimulus, truth, label, record }) => [
  subject && `Subject ${subject}`,
  stimulus && `Stimulus ${stimulus}`,
  truth && `True class ${truth}`,
  label && `Predicted class ${label}`,
  record.pooled && `Pooled from ${count(Number(record.pooled), "trial")}`,
  record.seen_in_training && "A model was fitted on it",
];

function claimsOf(trial, explanation) {
  const found = trial?.claim === undefined ? [] : [claimOf(trial)];
  if (!explanation) return found;
  const { record, no_claim_because: lack } = explanation;
  const now = trialOf(record);
  const origin = trial && `What-if${explanation.lacks.length ? ", not exact" : ""}. `;
  if (now.claim !== undefined) {
    const isSame =
      now.claim === trial?.claim && !(Math.abs(now.certainty - trial.certainty) > 0.005);
    if (!isSame) found.push(claimOf(now, origin));
  } else if (lack) {
    found.push(saying("None.", origin, `It can get none: ${lack}.`));
  }
  return found;
}

function claimOf(trial, origin) {
  const { claim, certainty, record } = trial;
  if (!claim) return saying("None.", origin, "Nothing can be told from this trial.");
  const words = [record.claim_words ?? []]
    .flat()
    .filter((word) => record.probabilities?.[word] >= 0);
  const flows = words
    .slice(0, 5)
    .map((word) => `${word} ${Number(record.probabilities[word]).toFixed(2)}`);
  const from = words.some((word) => word !== record.claim.concept) && `, from ${flows.join(", ")}`;
  return saying(
    claim,
    verdictMark(trial),
    " ",
    origin,
    certainty && `Probability ${certainty.toFixed(2)}`,
    from,
  );
}

function captionsOf(trial, explanation, changes) {
  const isDecoded = Boolean(trial?.caption || trial?.error);
  const found = isDecoded
    ? [
        card(
          trial.caption || `No caption. ${trial.error}`,
          `In the run, by ${trial.decoder || "its decoder"}`,
        ),
      ]
    : [];
  if (!explanation) return found;
  const { record, lacks, same_as_run: isSame } = explanation;
  const by = `By ${record.decoder}`;
  if (!isDecoded) return [answerCard(explanation, by)];
  const origin = changes.length ? `, with ${changes.join("; ")}` : ", here and now";
  // A rough caption would show a change where the evidence has none.
  if (isSame && lacks.length) {
    return changes.length
      ? [...found, card("The prompt stays as in the run.", `What-if${origin}`)]
      : found;
  }
  const isNews = changes.length || isSame === false || record.caption !== trial.caption;
  return isNews ? [...found, answerCard(explanation, by, origin)] : found;
}
