// One candidate and its members. Whatever happens to it meanwhile, it stays on the screen and says what happened.

import { get, loader } from "./api.js";
import { decided, decisions } from "./decisions.js";
import { button, counted, fill, h, heading, labelled, loading, named, number } from "./dom.js";
import { draftOf } from "./drafts.js";
import { rowList } from "./rows.js";

const PAGE = 100;

export const titleOf = (candidate) => (["open", "dismissed"].includes(candidate.state) ? candidate.name : labelled(candidate.label));
// A fingerprint that changes when the pane must be fetched again.
const outlineOf = (candidate) => candidate && JSON.stringify(["version", "state", "name", "label", "size", "is_new", "keywords"].map((key) => candidate[key]));

export function candidatePane(id, openCandidates, takesFocus) {
  const title = heading(), about = h("div", loading()), notice = h("div", { role: "status" }), controls = h("div"), members = h("div");
  const element = h("div", title, about, notice, controls, members);
  // `isActing` is true while a change of this person's is under way.
  const pane = { id, element, sync, openCandidates, candidate: null, isActing: false };
  let form, list, drawnOutline;
  if (!draftOf(id).unticked.size) draftOf(id).seen = null;

  const fetchIt = () => get(`candidates/${id}`).catch((error) => (error.status === 400 ? { state: "withdrawn", news: "There is no such candidate." } : Promise.reject(error)));
  const load = loader(fetchIt, (candidate) => {
    if (pane.isActing) return;
    const before = pane.candidate;
    drawnOutline = candidate.state === "withdrawn" ? undefined : outlineOf(candidate);
    pane.candidate = candidate;
    if (candidate.state === "withdrawn") return drawGone(candidate, before);
    fill(title, named(titleOf(candidate)), h("small", id));
    fill(about, h("p.muted", facts(candidate)), h("p.chips", candidate.keywords.map((word) => h("span.chip", word))));
    if (candidate.state === "open") drawOpen(candidate, before);
    else drawDecided(candidate, before);
    if (takesFocus && !before) title.focus({ preventScroll: true });
  });

  function sync(listed) {
    if (!pane.candidate || outlineOf(listed) !== drawnOutline) load();
    else if (form) form.update();
  }

  /** Draw an open candidate. Members that join during its review start unticked, so that nobody accepts what they have not seen. */
  function drawOpen(candidate, before) {
    const draft = draftOf(id), ids = candidate.members.map((member) => member.id), present = new Set(ids);
    for (const member of ids.filter((member) => draft.seen && !draft.seen.has(member))) draft.late.add(member), draft.unticked.add(member);
    draft.seen = new Set([...(draft.seen ?? []), ...ids]);
    const late = ids.filter((member) => draft.late.has(member) && draft.unticked.has(member));
    const gone = before?.members?.filter((member) => !present.has(member.id)).length;
    const tickLate = () => (tick(late, true), list.showTicks(), fill(notice));
    const news = [
      before && before.state !== "open" && `${candidate.news} `,
      gone > 0 && `${counted(gone, "input")} left this candidate meanwhile. `,
      late.length > 0 && [`${counted(late.length, "input")} joined meanwhile, unticked and at the top. `, button("Tick them", tickLate, ".link")],
    ].filter(Boolean);
    fill(notice, news.length > 0 && h("p.warn.notice", news));
    if (form) form.update();
    else fill(controls, (form = decisions(pane)).element);
    const tickAll = (ticked) => () => (tick(ids, ticked), list.showTicks());
    const advice = `Untick what does not belong.${candidate.members[0].image ? "" : " Select words to mark a slot."}`;
    list ??= rowList({ kind: ".striking", isTicked: (member) => !draftOf(id).unticked.has(member.id), onTick: (rows, ticked) => tick(rows.map((row) => row.id), ticked) });
    const ordered = candidate.members.toSorted((a, b) => draft.late.has(b.id) - draft.late.has(a.id));
    drawMembers(list, ordered, h("div.row.tools", h("small.muted", advice), button("All", tickAll(true), ".link"), button("None", tickAll(false), ".link")));
  }

  function tick(ids, ticked) {
    for (const member of ids) draftOf(id).unticked[ticked ? "delete" : "add"](member);
    form?.update();
  }

  function drawDecided(candidate, before) {
    fill(notice, before?.state === "open" && h("p.warn.notice", `${candidate.news} Your ticks, marks and typed name are kept, in case you reopen it.`));
    stopEditing();
    fill(controls, decided(pane));
    drawMembers(rowList({}), candidate.members.filter((member) => member.taken));
  }

  function drawGone({ news, merged_into }, before) {
    if (!before) fill(title, id), fill(about);
    fill(notice, h("p.warn.notice", news, " ", merged_into && h("a", { href: `#candidates/${merged_into}` }, `Open ${merged_into}`)));
    // The name's box stays, so that keys which are on their way land in it and not on the page's shortcuts.
    for (const control of element.querySelectorAll("button, [type=checkbox]")) control.disabled = true;
    form = list = null;
  }

  /** Drop the form. If the person is typing a name, its box moves to the notice and keeps the focus. */
  function stopEditing() {
    if (form?.element.contains(document.activeElement) && document.activeElement.matches("input")) {
      const box = document.activeElement;
      notice.append(box.closest("label"));
      box.focus();
    }
    form = list = null;
  }

  function drawMembers(rows, all, tools) {
    const showMore = () => (more.hidden = rows.rows().length >= all.length);
    const more = button(`Show more of ${number(all.length)}`, () => (rows.extend(all.slice(rows.rows().length, rows.rows().length + PAGE)), showMore()));
    const focused = rows.element.contains(document.activeElement) && document.activeElement;
    fill(members, tools, rows.element, more);
    if (focused) focused.focus();
    rows.show(all.slice(0, Math.max(PAGE, rows.rows().length)));
    showMore();
  }

  pane.reload = load;
  load();
  return pane;
}

function facts({ size, frequency, origin, nearest_label, unknown, first_seen, trend, is_new }) {
  return [
    counted(size, "input"),
    frequency > size && `seen ${number(frequency)} times`,
    origin === "feedback" ? "typed, or sent as corrections" : nearest_label && `${number(unknown)} unknown`,
    first_seen && `first seen ${new Date(first_seen).toLocaleDateString(undefined, { dateStyle: "medium" })}`,
    trend,
    nearest_label && `${is_new ? "nearest to" : "more of"} ${nearest_label}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
