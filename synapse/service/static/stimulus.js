// The picture that a trial showed, if the service was given a folder of them.

import { ask } from "./api.js";
import { $, element, show } from "./dom.js";
import { isCancelled } from "./problems.js";

let shown, pending;

// An <img> cannot send the key, so the picture is fetched.
export async function showStimulus(stimulus) {
  if (stimulus === shown) return;
  shown = stimulus;
  pending?.abort();
  pending = new AbortController();
  URL.revokeObjectURL($("stimulus").querySelector("img")?.src);
  show($("stimulus"), stimulus && element("span"));
  if (!stimulus) return;
  const missing = () => show($("stimulus"), element("figcaption", {}, "No picture"));
  try {
    const picture = await ask("picture", {
      query: { stimulus },
      signal: pending.signal,
      kind: "blob",
    });
    const image = element("img", {
      src: URL.createObjectURL(picture),
      alt: `Stimulus ${stimulus}`,
    });
    show($("stimulus"), Object.assign(image, { onerror: missing }));
  } catch (error) {
    if (!isCancelled(error)) missing();
  }
}
