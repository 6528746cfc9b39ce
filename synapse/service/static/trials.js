// A run's records as trials that can be judged, searched, filtered and sorted.

const text = (value) => (["string", "number"].includes(typeof value) ? `${value}` : "");
const texts = (value) => [value ?? []].flat().map(text).filter(Boolean);
const number = (value) => (typeof value === "number" ? value : undefined);
const concept = (word) => text(word).normalize().trim().toLowerCase().replace(/\s+/g, "_");

// Another system's run may hold anything, so the rest of the page reads only these fields.
export function trialOf(record) {
  const { claim } = record;
  return {
    record,
    id: text(record.id),
    subject: text(record.subject),
    stimulus: text(record.stimulus),
    truth: text(record.true_label),
    label: text(record.label),
    keywords: texts(record.keywords),
    claim: claim === undefined ? undefined : text(claim?.text), // empty where nothing is claimed
    certainty: number(claim === undefined ? record.label_confidence : claim?.probability),
    caption: text(record.caption),
    error: text(record.error),
    decoder: text(record.decoder),
    prompt: text(record.prompt),
    references: texts(record.references ?? record.reference),
  };
}

// `kinds` are those of the manifest's calibration, by which `synapse evaluate` judges claims too.
export function trialsOf(records, kinds = {}) {
  const trials = records.map(trialOf);
  const has = (field) => trials.some((trial) => trial[field]);
  const hasClaims = trials.some(({ claim }) => claim !== undefined);
  const judged = hasClaims ? "Claim" : has("label") ? "Predicted class" : "First keyword";
  const byKey = new Map();
  trials.forEach((trial, at) => {
    const { id, subject, stimulus, truth, label, claim, caption, references, keywords } = trial;
    const guess = judged === "First keyword" ? keywords[0] : label;
    const isRight = hasClaims
      ? isTrue(trial.record, kinds ?? {})
      : guess && concept(guess) === concept(truth);
    trial.verdict = !truth
      ? ""
      : claim === ""
        ? "silent"
        : ({ true: "right", false: "wrong" }[isRight] ?? "");
    trial.class = truth || label;
    trial.number = at + 1;
    trial.key = id && !byKey.has(id) ? id : `#${at + 1}`;
    trial.searched = [
      trial.key,
      id,
      subject,
      stimulus,
      truth,
      label,
      claim,
      caption,
      ...references,
      ...keywords,
    ]
      .join("\n")
      .toLowerCase();
    byKey.set(trial.key, trial);
  });
  return { trials, byKey, judged, hasClaims };
}

// Without the kinds, a record tells only if the truth is among its likeliest words.
function isTrue(record, kinds) {
  if (!record.claim) return undefined;
  const [claimed, truth] = [concept(record.claim.concept), concept(record.true_label)];
  const holdsTruth = (words) => texts(words).some((word) => concept(word) === truth);
  if (claimed === truth) return true;
  if (Object.hasOwn(kinds, truth)) return texts(kinds[truth]).includes(claimed);
  return holdsTruth(Object.keys(record.probabilities ?? {}))
    ? holdsTruth(record.claim_words)
    : undefined;
}

export const byName = new Intl.Collator("en", { numeric: true }).compare;

export const SORTS = {
  "": ["Run order", () => 0],
  id: ["Id", (a, b) => byName(a.key, b.key)],
  class: ["Class", (a, b) => byName(a.class, b.class)],
  subject: ["Subject", (a, b) => byName(a.subject, b.subject)],
  surest: ["Surest first", (a, b) => (b.certainty ?? -1) - (a.certainty ?? -1)],
  doubtful: ["Least sure first", (a, b) => (a.certainty ?? 2) - (b.certainty ?? 2)],
};

// "ant" finds ants but not plants. What begins no word, such as the end of an id, is found anywhere.
function patternFor(term, trials) {
  const literal = term.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
  const begins = new RegExp(`(?<![a-z])${literal}`);
  return trials.some(({ searched }) => begins.test(searched)) ? begins : new RegExp(literal);
}

// The trials that pass the filters. `certainty` is a range in per cent, such as 60-80.
export function select(trials, { q = "", certainty, sort = "", ...wanted }) {
  const query = q.trim().toLowerCase();
  const terms = query.split(/[\s,"]+/).map((term) => patternFor(term, trials));
  const [low, high] = certainty?.split("-").map((percent) => percent / 100) ?? [];
  const equal = ["subject", "class", "verdict"].filter((name) => wanted[name]);
  const found = trials.filter(
    (trial) =>
      equal.every((name) => trial[name] === wanted[name]) &&
      (!certainty || (trial.certainty >= low && (trial.certainty < high || high === 1))) &&
      terms.every((term) => term.test(trial.searched)),
  );
  const [, compare] = SORTS[Object.hasOwn(SORTS, sort) ? sort : ""];
  const isNamed = ({ key }) => key.toLowerCase() === query;
  return [...found.filter(isNamed), ...found.filter((trial) => !isNamed(trial)).sort(compare)];
}
