// The List screen: find any stored question, and see, change, withdraw or erase its decision.
import {get, post, remove, signature} from "./api.js";
import {act, confirmed, isWorking, notice} from "./feedback.js";
import {classTitle, count, moment, personName, say} from "./language.js";
import {html} from "./lit-html.js";
import {contextChips, field, flagChips, patientText, select, stamped, waited} from "./parts.js";
import {newPicker, picker} from "./picker.js";
import {change, focus, isAdmin, submit} from "./state.js";

const PAGE = 20;

export const newList = () => ({
  filters: {search: "", patient: "", status: "all", reason: "", label: "", days: ""},
  sent: null,  // the filters that the rows are for
  rows: [],
  matching: 0,
  notice: null,
});

const rowOf = item => ({item: stamped(item), number: item.number, picker: null, history: null, notice: null});

export function search({list}, isMore = false) {
  if (!isMore) {
    const {days, ...filters} = list.filters, since = days ? new Date(Date.now() - days * 864e5).toISOString() : "";
    list.sent = Object.fromEntries(Object.entries({...filters, since}).filter(([, value]) => value.trim()));
    list.rows = [];
  }
  return act(list, async isCurrent => {
    const after = list.rows.findLast(row => row.item)?.number ?? 0;
    const found = await post("review/search", {...signature(), ...list.sent, limit: PAGE, after});
    if (!isCurrent()) return;
    const isNew = item => !list.rows.some(row => row.number === item.number);
    Object.assign(list, {rows: [...list.rows, ...found.items.filter(isNew).map(rowOf)], matching: found.matching, hasMore: found.items.length === PAGE});
  });
}

const fetched = async row => stamped(await get(`review/questions/${row.number}`, signature()));

/** An erased question keeps its row, without its text, so that the rows under the pointer do not move. */
const forget = row => Object.assign(row, {item: null, history: null, picker: null});

export function dropErasedRows({list}) {
  return Promise.all(list.rows.filter(row => row.item).map(row => fetched(row).catch(error => {
    if (error.code !== "no_such_question") throw error;
    forget(row);
  })));
}

/** Whatever happens, the row then shows the question as it now is. */
function onRow(session, row, work) {
  if (isWorking(row)) return;
  return act(row, async () => {
    try {
      return await work();
    } finally {
      row.item &&= await fetched(row).catch(error => error.code === "no_such_question" ? forget(row).item : row.item);
      session.refresh();
    }
  });
}

const changeDecision = (session, row, {label, isNew = false}) => onRow(session, row, async () => {
  const decided = await post(`review/questions/${row.number}`, {...signature(), label, new_class: isNew, replace: true});
  row.picker = row.history = null;
  focus(`row-${row.number}`);
  return () => say("saved", {number: row.number, name: classTitle(session, decided.label)});
});

const withdraw = (session, row) => onRow(session, row, async () => {
  await post(`review/questions/${row.number}/withdraw`, {...signature(), replace: true});
  row.picker = row.history = null;
  focus(`row-${row.number}`);
  return () => say("withdrawn", row);
});

async function erase(session, row) {
  if (!await confirmed(() => say("reallyErase", row), "erase")) return;
  onRow(session, row, async () => {
    await remove(`review/questions/${row.number}`, signature());
    forget(row);
    focus(`row-${row.number}`);
  });
}

const toggleHistory = (session, row) => onRow(session, row, async () => {
  row.history = row.history ? null : (await get(`review/questions/${row.number}/events`)).events;
});

function togglePicker({list}, row) {
  const wasOpen = row.picker;
  for (const other of list.rows) other.picker = null;
  row.picker = wasOpen ? null : newPicker();
  focus(wasOpen ? `row-${row.number}` : "other");
}

function stateOf(session, item) {
  const {decision, prediction} = item;
  const suggested = prediction ? html`<span class="hint">${say("suggested", {name: classTitle(session, prediction.label)})}</span>` : "";
  if (decision) {
    return html`<strong class="decision"><bdi>${classTitle(session, decision.label)}</bdi></strong>
      <span class="hint">${say("decidedBy", {name: personName(decision.by), time: moment(decision.at)})}</span>${suggested}`;
  }
  return html`${item.spot_check ? "" : html`<span>${say("waitedFor", {time: waited(item)})}</span>`}
    ${item.held_by ? html`<span class="hint">${say("heldBy", {name: item.held_by})}</span>` : ""}${suggested}`;
}

function rowView(session, row) {
  const {item} = row;
  if (!item) return html`<li id="row-${row.number}" tabindex="-1"><p class="notice done">${say("erasedOne", row)}</p></li>`;
  const button = (word, click, kind = "") => html`<button type="button" class=${kind} data-action=${word} @click=${click}>${say(word)}</button>`;
  const mayChange = item.decision && (item.decision.is_yours || isAdmin(session));
  const choose = option => changeDecision(session, row, option), close = () => togglePicker(session, row);
  return html`<li id="row-${row.number}" tabindex="-1">
    <p class="chips">
      ${item.urgent ? html`<strong class="chip urgent">${say("urgentShort")}</strong>` : ""}
      ${item.spot_check ? html`<span class="chip check">${say("spotCheck")}</span>` : ""}
      ${flagChips(item.flags)}${contextChips(item.context)}
      <span class="hint">${say("numbered", item)}${item.id === `review-${item.number}` ? "" : ` · ${say("withId", item)}`} · ${moment(item.received_at)}</span>
    </p>
    ${patientText(item.text)}
    <p class="chips state">${stateOf(session, item)}</p>
    <div class="line small">
      ${item.decision ? "" : button("openIt", () => session.goTo("review", item.number))}
      ${mayChange ? [button("changeIt", close), button("withdrawIt", () => withdraw(session, row))] : ""}
      ${button("history", () => toggleHistory(session, row))}
      ${isAdmin(session) ? button("erase", () => erase(session, row), "danger") : ""}
    </div>
    ${notice(row)}
    ${row.picker ? picker(session, row.picker, {choose, close, isOff: isWorking(row)}) : ""}
    ${row.history ? eventList(session, row.history) : ""}
  </li>`;
}

export function eventList(session, events) {
  if (!events.length) return html`<p class="hint">${say("noEvents")}</p>`;
  return html`<ul class="events">${events.map(({at, by, action, number, label, details}) => html`<li>
    <span class="hint">${moment(at)}</span> <bdi>${personName(by)}</bdi>:
    ${say(`event_${details.sample ? "sampled" : action}`, {...details, number, name: classTitle(session, label ?? "–"), count: details.numbers?.length})}</li>`)}</ul>`;
}

export function listScreen(session) {
  const {list} = session, {filters} = list;
  const chooser = (name, options) => select(`filter-${name}`, `filter_${name}`, options, filters[name], value => {
    filters[name] = value;
    search(session);
  });
  const typed = name => field(`filter-${name}`, `filter_${name}`, html`<input id="filter-${name}" dir="auto" maxlength="200" autocomplete="off"
    .value=${filters[name]} @input=${change(event => filters[name] = event.target.value)}>`);
  const worded = values => values.map(value => [value, say(`option_${value}`)]), any = ["", say("option_all")];
  const labels = [...session.model.classes.map(one => one.label), ...session.status?.new_classes ?? []];
  return html`<section id="list">
    <form @submit=${submit(() => search(session))}>
      <div class="fields">${typed("search")}${typed("patient")}</div>
      <div class="fields">
        ${chooser("status", worded(["all", "waiting", "decided", "spot_check"]))}
        ${chooser("reason", [any, ...worded(["urgent", "rule", "unfamiliar", "uncertain"])])}
        ${chooser("label", [any, ...labels.map(label => [label, classTitle(session, label)])])}
        ${chooser("days", [any, ...worded(["1", "7", "30"])])}
      </div>
      <div class="line"><button id="search" class="main">${say("search")}</button>
        <span id="matching" role="status">${list.notice ? "" : say("matching", {count: count(list.matching)})}</span></div>
    </form>
    <ul id="rows">${list.rows.map(row => rowView(session, row))}</ul>
    ${notice(list)}
    ${list.rows.length && list.hasMore ? html`<div class="line"><button id="more" type="button" @click=${() => search(session, true)}>${say("more")}</button></div>` : ""}
  </section>`;
}
