// From the files that the user picked to a run.

import { Problem } from "./problems.js";
import { trialsOf } from "./trials.js";

const LARGEST = 500e6; // bytes on disk, and characters unzipped
const LONGEST_LINE = 2 ** 25;
const CONTENT = ["caption", "keywords", "label", "latent"];
const GZIP = "31,139";

const isManifest = ({ name }) => /manifest.*\.json$/i.test(name);
// Without what a download or a copy adds to a name: " (1)", " copy", ".gz".
const stem = (name) => name.replace(/( \(\d+\)|( -)? copy|\.(gz|jsonl?|manifest))+$/i, "");
const isObject = (value) => value?.constructor === Object;

// A manifest alone joins the run that is `open`. Copies are made, as a file may change on disk.
export async function chooseFiles(picked, open) {
  const manifests = picked.filter(isManifest);
  const runs = picked.filter((file) => !isManifest(file));
  if (runs.length > 1 || manifests.length > 1) {
    throw new Problem("Pick one run at a time, with its .manifest.json.");
  }
  if (!runs.length && !open) throw new Problem(`Pick ${picked[0].name} together with its run.`);
  return {
    run: runs.length ? await copyOf(runs[0]) : open.files.run,
    manifest: manifests.length ? await copyOf(manifests[0]) : undefined,
  };
}

async function copyOf(file) {
  if (file.size > LARGEST) throw tooLarge(file);
  try {
    return new File([await file.arrayBuffer()], file.name);
  } catch {
    throw new Problem(`${file.name} cannot be read. Pick it again.`);
  }
}

const tooLarge = ({ name }) => new Problem(`${name} is over the page's limit of 500 MB.`);

// `onProgress` is told how many records have been read.
export async function readRun(files, onProgress) {
  const { name } = files.run;
  if (name.endsWith(".journal")) {
    throw new Problem(`${name} is an unfinished run. Run the same \`synapse decode\` again.`);
  }
  const records = [];
  let number = 0;
  let checksum = 0; // many runs are called run.jsonl
  for await (const line of linesOf(files.run)) {
    number += 1;
    if (!line.trim()) continue;
    const record = parsed(line);
    if (!isObject(record)) {
      throw new Problem(`${name}, line ${number}, is not JSON. The page reads runs as JSON Lines.`);
    }
    if (records.push(record) % 2000 === 0) onProgress(records.length);
    for (let at = 0; at < line.length; at++)
      checksum = Math.imul(checksum, 31) + line.charCodeAt(at);
  }
  if (!records.some((record) => CONTENT.some((field) => field in record))) {
    throw new Problem(`${name} holds no records of a run. Pick what \`synapse decode\` wrote.`);
  }
  const manifest = files.manifest && (await readManifest(files.manifest, name, records.length));
  const key = `${name}~${(checksum >>> 0).toString(36)}`;
  return { key, name, files, manifest, ...trialsOf(records, manifest?.calibration?.kinds) };
}

export const nameIn = (key) => key.replace(/~\w*$/, "");

async function* linesOf(file) {
  const isZipped = `${new Uint8Array(await file.slice(0, 2).arrayBuffer())}` === GZIP;
  const bytes = isZipped
    ? file.stream().pipeThrough(new DecompressionStream("gzip"))
    : file.stream();
  const reader = bytes.pipeThrough(new TextDecoderStream()).getReader();
  const next = () =>
    reader.read().catch(() => {
      throw new Problem(`${file.name} is cut short or damaged. Copy it again.`);
    });
  let rest = "";
  for (let size = 0, chunk = await next(); !chunk.done; chunk = await next()) {
    if ((size += chunk.value.length) > LARGEST) throw tooLarge(file);
    if (rest.length > LONGEST_LINE)
      throw new Problem(`${file.name} has a line too long for a run.`);
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    yield* lines;
  }
  yield rest;
}

async function readManifest(file, runName, records) {
  const manifest = parsed(await file.text());
  if (!isObject(manifest?.settings)) throw new Problem(`${file.name} is damaged, or no manifest.`);
  if (manifest.trials !== records) {
    throw new Problem(
      `${file.name} is of a run of ${manifest.trials} trials, but ${runName} has ${records}.`,
    );
  }
  // Runs of one input are equally long, so only the name tells their manifests apart.
  if (![stem(runName), "manifest"].includes(stem(file.name))) {
    throw new Problem(`${file.name} is named after another run. Pick ${runName}.manifest.json.`);
  }
  return manifest;
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
