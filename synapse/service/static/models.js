// Language models cost time or money, so each is asked by a click. Its answer stays with its
// trial, whatever is changed or visited meanwhile.

import { ask } from "./api.js";
import { $, button, count, element } from "./dom.js";
import { answerCard, card } from "./outcome.js";
import { isCancelled, Problem, wordsFor } from "./problems.js";

const AT_ONCE = 4; // a browser opens six connections, and the rest of the page needs two

const questions = new Set();
let offer, subject, request;

// `trialKey` names the trial on show, and `asked` is what its controls now say.
export function showModels(offered, trialKey, asked) {
  if (offer !== offered) {
    offer = offered;
    const models = offer.decoders.filter((name) => name !== "consensus");
    $("models").replaceChildren(...models.map((name) => button(`Ask ${name}`, () => put(name))));
  }
  [subject, request] = [trialKey, asked];
  redraw();
}

function redraw() {
  for (const question of questions) {
    const { box } = question;
    if (question.subject !== subject) box.remove();
    else if (!box.isConnected) $("answers").append(box);
    box.classList.toggle("outdated", question.signature !== JSON.stringify(request));
  }
}

async function put(decoder) {
  const signature = JSON.stringify(request);
  const waiting = [...questions].filter(({ isWaiting }) => isWaiting);
  if (waiting.some((other) => other.decoder === decoder && other.signature === signature)) return;
  if (waiting.length >= AT_ONCE) {
    throw new Problem(`${AT_ONCE} questions are still waiting for a model. Cancel one, or wait.`);
  }
  const { query, body, changes } = request;
  const origin = `By ${decoder}${changes.length ? `, with ${changes.join("; ")}` : ""}`;
  const question = { decoder, subject, signature, isWaiting: true, box: element("div") };
  const stop = new AbortController();
  const drop = () => {
    stop.abort();
    question.box.remove();
    questions.delete(question);
  };
  const fill = (box, action) => {
    box.append(
      element("small", { class: "since" }, "The controls have changed since."),
      button(action, drop),
    );
    question.box.replaceWith(box);
    question.box = box;
    redraw();
  };

  const [progress, timer] = clock(offer.llm);
  questions.add(question);
  fill(card(`Waiting for ${decoder}…`, progress), "Cancel");
  try {
    const answer = await ask("what-if", {
      query: { ...query, decoder },
      body,
      signal: stop.signal,
    });
    fill(answerCard(answer, origin), "Remove");
  } catch (error) {
    if (!isCancelled(error)) fill(card(`No caption. ${wordsFor(error)}`, origin), "Remove");
  } finally {
    clearInterval(timer);
    question.isWaiting = false;
  }
}

// A model tells nothing until it answers, so progress is the time used of the time allowed.
function clock({ timeout, retries }) {
  const started = Date.now();
  const [bar, time] = [element("progress", { max: timeout * (retries + 1) }), element("span")];
  const tick = () => {
    bar.value = Math.round((Date.now() - started) / 1000);
    time.textContent = `${Math.round((Date.now() - started) / 1000)} s so far.`;
  };
  tick();
  const limit = ` It gets ${count(retries + 1, "attempt")} of ${timeout}\u00a0s.`;
  return [element("span", { role: "timer" }, bar, time, limit), setInterval(tick, 1000)];
}
