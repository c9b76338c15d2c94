// What has been unticked, marked and typed, by candidate. It outlasts a reload, and ends with the tab.

import { app } from "./api.js";

const KEY = "newleaf-drafts";
const drafts = JSON.parse(sessionStorage.getItem(KEY) ?? "{}", (name, value) => (name === "unticked" ? new Set(value) : value));

export const draftOf = (id) => (drafts[`${app.state.project} ${id}`] ??= { unticked: new Set(), slots: {} });

addEventListener("pagehide", () => {
  sessionStorage.setItem(KEY, JSON.stringify(drafts, (_, value) => (value instanceof Set ? [...value] : value)));
});
