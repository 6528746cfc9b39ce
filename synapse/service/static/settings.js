// The what-if's controls: one for each setting in force. Changes live in the address.

import { amend } from "./address.js";
import { $, button, element } from "./dom.js";

const STREAMS = {
  keywords: "Keywords",
  facts: "Facts",
  exemplars: "Exemplars",
  label: "Class",
  claim: "Claim",
};
const FIELDS = {
  keywords: ["Keywords, best first", "textarea", { rows: 5, spellcheck: false }],
  label: ["Predicted class", "input", { placeholder: "none" }],
  protected: ["Protected words, m", "input", { type: "number", min: 0 }],
  min_weight: ["Minimum weight", "input", { type: "number", step: 0.25 }],
  method: ["Method", "select"],
  top_k: ["Words from a latent", "input", { type: "number", min: 1 }],
  max_facts: ["Most facts", "input", { type: "number", min: 0 }],
  max_exemplars: ["Most exemplars", "input", { type: "number", min: 0 }],
  fact_relations: ["Relations that make facts", "textarea", { rows: 2, spellcheck: false }],
  without: ["Streams", "fieldset"],
  consensus_edges: ["Count co-occurrence edges", "input", { type: "checkbox" }],
  within_claim: ["Say no more than the claim", "input", { type: "checkbox" }],
};
const NAMES = Object.keys(FIELDS);
const TYPED = ["keywords", "label"];
const EXAMPLE =
  "mushroom, forest, piano, moss, clock, green, tree, train, leaves, ground, camera, grass";

let base = {}; // each field's text before any change
let pin; // names the trial on show, which a change must stay with

// The request for this trial or for none, and a few words on each change that it holds.
export function showSettings(offer, run, trial, place) {
  if (!$("method").length) $("method").append(...offer.methods.map((name) => new Option(name)));
  base = baseOf(offer, trial && run, trial);
  pin = trial ? { trial: trial.key } : {};
  const values = Object.fromEntries(NAMES.map((name) => [name, place[name] ?? base[name]]));
  const changed = NAMES.filter((name) => values[name] !== base[name]);
  for (const name of NAMES) {
    if (read(name) !== values[name]) write(name, values[name]);
    $(name).closest(".field").classList.toggle("changed", changed.includes(name));
  }
  $("reset").disabled = !changed.length;
  $("base").textContent =
    `These start from the ${trial && run.manifest ? "run's" : "service's"} settings.`;
  const fixed = Object.entries(offer.fixed).map(
    ([name, value]) => `${name.replace("_", " ")}: ${value}`,
  );
  $("fixed").textContent = fixed.length
    ? `Fixed when the service started. ${fixed.join("; ")}.`
    : "";

  const pick = (names) => Object.fromEntries(names.map((name) => [name, values[name]]));
  return {
    query: pick(NAMES.filter((name) => !TYPED.includes(name))),
    body: trial
      ? {
          trial: trial.record,
          manifest: slim(run.manifest),
          ...pick(TYPED.filter((name) => changed.includes(name))),
        }
      : pick(TYPED),
    changes: changed.map((name) => described(name, values[name])),
  };
}

function baseOf(offer, run, trial) {
  const settings = { ...offer.defaults, ...run?.manifest?.settings };
  // The service's calibration must not add a claim to a run that was made without one.
  const isUnclaimed =
    (trial?.caption || trial?.error) &&
    !run.hasClaims &&
    !run.manifest?.calibration &&
    offer.fixed.calibration;
  const off = [settings.without, isUnclaimed ? "claim" : []].flat();
  return {
    ...Object.fromEntries(NAMES.map((name) => [name, [settings[name] ?? false].flat().join(", ")])),
    without: Object.keys(STREAMS)
      .filter((name) => off.includes(name))
      .join(),
    keywords: trial
      ? trial.keywords.map((word) => (/[,;|]/.test(word) ? `"${word}"` : word)).join(", ")
      : EXAMPLE,
    label: trial?.label ?? "",
  };
}

// A calibration's kinds can be megabytes, and the service needs to know only that there was one.
const slim = (manifest) =>
  manifest && { ...manifest, calibration: manifest.calibration && { used: true } };

function described(name, value) {
  if (name === "without")
    return value ? `without ${value.replaceAll(",", ", ")}` : "every stream on";
  return name === "keywords" ? "other keywords" : `${name} = ${value || "none"}`;
}

function read(name) {
  const control = $(name);
  if (name === "without")
    return [...control.querySelectorAll(":not(:checked)[value]")].map((box) => box.value).join();
  return control.type === "checkbox" ? `${control.checked}` : control.value;
}

function write(name, value) {
  const control = $(name);
  if (name === "without")
    control.querySelectorAll("input").forEach((box) => (box.checked = !value.includes(box.value)));
  else if (control.type === "checkbox") control.checked = value === "true";
  else control.value = value;
}

function field(name) {
  const [title, tag, attributes] = FIELDS[name];
  const control = element(tag, { id: name, ...attributes });
  const reset = button(
    "Reset",
    () => {
      amend({ [name]: undefined });
      (control.querySelector("input") ?? control).focus();
    },
    { class: "quiet", "aria-label": `Reset ${name}` },
  );
  control.oninput = () =>
    amend({ ...pin, [name]: read(name) === base[name] ? undefined : read(name) });

  let labelled = element(
    "label",
    {},
    ...(control.type === "checkbox" ? [control, title] : [title, control]),
  );
  if (name === "without") {
    const box = ([value, text]) =>
      element("label", {}, element("input", { type: "checkbox", value }), text);
    control.append(element("legend", {}, title), ...Object.entries(STREAMS).map(box));
    labelled = control;
  }
  const isShort = ["number", "select-one"].includes(control.type);
  return element("div", { class: isShort ? "field" : "field long" }, labelled, reset);
}

$("fields").append(...NAMES.map(field));
$("controls").onsubmit = (event) => event.preventDefault();
$("reset").onclick = () => amend(Object.fromEntries(NAMES.map((name) => [name, undefined])));
