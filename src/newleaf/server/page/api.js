// Talking to the server, and what it last said of the project.

import { news, problem } from "./toast.js";

const TOKEN = "newleaf-review-token";
const BUSY = 429, TRIES_WHILE_BUSY = 5;

/** What the views share: the server's last state, and the id of the job that this tab started. app.js adds `refresh`, `show` and `failed`. */
export const app = { state: null, startedJob: null };
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);
export const hasToken = () => Boolean(sessionStorage.getItem(TOKEN));
export const allClasses = () => [...app.state.classes, ...app.state.waiting_classes];

export async function request(path, body) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN)}`;
  const sent = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const reply = await fetch(`review/${path}`, { headers, ...sent }).catch(() => {
    throw new Error("The server cannot be reached. Is it still running?");
  });
  if (reply.ok) return reply;
  const cause = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(cause.detail ?? `The server answered ${reply.status}.`), { status: reply.status });
}

/** Fetch a route's JSON. With a `body` it is a POST, but unlike `change` it does not refresh the page. */
export const get = async (path, body) => (await request(path, body)).json();

/** Send a change that the person asked for, and refresh the page. Success clears an earlier change's error message. */
export async function change(path, body = {}) {
  try {
    const result = await get(path, body);
    problem(null);
    if (result.command) app.startedJob = result.id;
    return result;
  } finally {
    await app.refresh();
  }
}

/** Send a change to a candidate, and try again while the project is busy, as when discovery runs or a grow is being saved. */
export async function decide(path, body) {
  let tries = 0, hasWaited = false;
  try {
    for (;;) {
      try {
        return await change(path, body);
      } catch (error) {
        // The server waits two seconds in each try. Tries count only while the project is held by a command from outside this server.
        if (error.status !== BUSY || (!app.state?.job?.running && ++tries >= TRIES_WHILE_BUSY)) throw error;
        hasWaited = true;
        news("The project is busy. Your decision will be made in a moment.");
      }
    }
  } finally {
    if (hasWaited) news(null);
  }
}

/** A handler that shows its failure, and does not start again while it runs. */
export function action(work) {
  let running = false;
  return async (event) => {
    event?.preventDefault();
    if (running) return;
    running = true;
    try {
      await work(event);
    } catch (error) {
      if (error.message) problem(error.message);
    } finally {
      running = false;
    }
  };
}

/** A function that fetches and then draws. A reply that a later call has overtaken is not drawn. */
export function loader(fetchIt, draw) {
  let latest = 0;
  return async (...given) => {
    const mine = ++latest;
    try {
      const result = await fetchIt(...given);
      if (mine === latest && app.state) draw(result, ...given);
    } catch (error) {
      if (mine === latest) app.failed(error);
    }
  };
}
