// Calls to the service. The key stays in its field, and so is gone when the user leaves.

import { $ } from "./dom.js";
import { isCancelled, Problem } from "./problems.js";

export class KeyProblem extends Problem {}

function refuseKey(message) {
  $("login").hidden = false;
  throw new KeyProblem(message);
}

// The answer as `kind`, which is "json" or "blob". A `body` makes it a POST.
export async function ask(route, { query = {}, body, signal, kind = "json" } = {}) {
  const key = $("key").value.trim();
  if (/[^!-~]/.test(key)) {
    refuseKey("A key has only ASCII characters and no spaces. Was a hyphen turned into a dash?");
  }
  try {
    const response = await fetch(`v1/${route}?${new URLSearchParams(query)}`, {
      method: body ? "POST" : "GET",
      headers: key ? { Authorization: `Bearer ${key}` } : {},
      body: body && JSON.stringify(body),
      signal,
    });
    if (response.status === 401) refuseKey(key ? "That key is wrong." : "Enter the API key.");
    $("login").hidden = true;
    if (response.ok) return await response[kind]();
    const { detail } = await response.json().catch(() => ({}));
    throw new Problem(detail ?? `The service failed, with status ${response.status}.`);
  } catch (error) {
    if (error instanceof Problem || isCancelled(error)) throw error;
    throw new Problem("The service does not answer. Is `synapse serve` still running?");
  }
}
