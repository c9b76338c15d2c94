// Talking to the server, and what it last said of the project.

import { toast } from "./dom.js";

const TOKEN = "newleaf-review-token";

export const app = { state: null, refresh: async () => {}, changes: 0, ownJob: null };
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);
export const hasToken = () => Boolean(sessionStorage.getItem(TOKEN));

export const allClasses = () => [...new Set([...app.state.classes, ...app.state.waiting_classes])];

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

export const get = async (path, body) => (await request(path, body)).json();

export async function change(path, body = {}) {
  try {
    const result = await get(path, body);
    if (result.command) app.ownJob = { id: result.id, from: location.hash };
    else app.changes += 1;
    return result;
  } finally {
    await app.refresh();
  }
}

/** A handler that shows its own failure, and does not start again while it runs. */
export function action(work) {
  let running = false;
  return async (event) => {
    event?.preventDefault();
    if (running) return;
    running = true;
    try {
      await work(event);
    } catch (error) {
      toast(error.message, { bad: true });
    } finally {
      running = false;
    }
  };
}

export function asDataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
    reader.readAsDataURL(file);
  });
}
