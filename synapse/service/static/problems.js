// What went wrong, in words for the user. The browser's own words go to the console alone.

import { $, show } from "./dom.js";

export class Problem extends Error {}

export const isCancelled = (error) => error?.name === "AbortError";

export function wordsFor(error) {
  if (error instanceof Problem) return error.message;
  console.error(error);
  return "The page could not do that. Reload it, and see the browser's console if this goes on.";
}

export function report(error) {
  show($("problem"), error && wordsFor(error));
  if (error) $("problem").scrollIntoView({ block: "nearest" });
}

addEventListener("error", ({ error }) => report(error));
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (!isCancelled(event.reason)) report(event.reason);
});
