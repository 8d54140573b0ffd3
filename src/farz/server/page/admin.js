// The Admin screen: erase, export, reload the model, and see who did what.
import {download, Failure, get, post, remove, signature} from "./api.js";
import {act, confirmed, isWorking, notice} from "./feedback.js";
import {count, duration, say} from "./language.js";
import {eventList} from "./list.js";
import {html} from "./lit-html.js";
import {field, select} from "./parts.js";
import {change, submit} from "./state.js";

export const newAdmin = () => ({erasure: {by: "patient", value: ""}, exports: {}, reloads: {}, record: {events: null}});

export function readRecord({admin: {record}, model}) {
  return model.review_queue && act(record, async () => {
    record.events = (await get("review/events", {routine: false, limit: 20})).events;
  });
}

/** One at a time in each place. The record then shows what was done. */
async function administer(session, place, work) {
  if (isWorking(place)) return;
  await act(place, work);
  session.refresh();
  readRecord(session);
}

const erase = session => administer(session, session.admin.erasure, async () => {
  const {erasure} = session.admin, {by} = erasure, value = erasure.value.trim();
  if (!value) throw new Failure("nothing_given");
  // A day starts at the admin's own midnight.
  const query = {...signature(), [by]: by === "before" ? new Date(`${value}T00:00`).toISOString() : value};
  const {deleted: matching} = await remove("review", {...query, dry_run: true});
  if (!matching) return () => say("nothingToErase");
  if (!await confirmed(() => say("reallyEraseMany", {count: count(matching), kind: say(`eraseBy_${by}`), value}), "erase")) return;
  const {deleted, wiped} = await remove("review", query);
  erasure.value = "";
  return () => `${say("erasedMany", {count: count(deleted)})} ${wiped ? "" : say("notWiped")}`;
});

const exportDecisions = (session, sample) => administer(session, session.admin.exports, async () => {
  const query = {...signature(), format: "xlsx", sample};
  const {name, rows} = await download("GET", "review/export", {query}, sample ? "sample" : "decisions");
  return () => say("exported", {name, rows: count(rows)});
});

const swap = (session, action) => administer(session, session.admin.reloads, async () => {
  const {changed} = await post(`model/${action}`, signature(), {isLong: true});
  session.model = await get("model").catch(() => session.model);
  return () => say(action === "undo" ? "reloadUndone" : changed ? "reloaded" : "modelUnchanged");
});

function storeCards(session) {
  const {erasure, exports} = session.admin, days = session.model.retention_days;
  const kinds = ["patient", "id", "before"].map(by => [by, say(`eraseBy_${by}`)]);
  return html`
    <form id="erasure" class="card" novalidate @submit=${submit(() => erase(session))}>
      <h2>${say("eraseTitle")}</h2>
      <p class="hint">${days ? say("retention", {time: duration(days * 86400)}) : say("noRetention")}</p>
      <div class="fields">
        ${select("erase-by", "eraseBy", kinds, erasure.by, change(by => Object.assign(erasure, {by, value: "", notice: null})))}
        ${field("erase-value", `eraseBy_${erasure.by}`, html`<input id="erase-value" type=${erasure.by === "before" ? "date" : "text"}
          dir="auto" maxlength="200" max="9999-12-31" autocomplete="off" .value=${erasure.value} @input=${change(event => erasure.value = event.target.value)}>`)}
      </div>
      <div class="line"><button id="erase-many" class="danger">${say("erase")}</button></div>
      ${notice(erasure)}
    </form>
    <div class="card">
      <h2>${say("exportTitle")}</h2><p class="hint">${say("aboutExports")}</p>
      <div class="line">
        <button id="export" type="button" @click=${() => exportDecisions(session, false)}>${say("export")}</button>
        <button id="export-sample" type="button" @click=${() => exportDecisions(session, true)}>${say("exportSample")}</button>
      </div>
      ${notice(exports)}
    </div>`;
}

export function adminScreen(session) {
  const {model, admin: {reloads, record}} = session;
  return html`<section id="admin"><div class="cards">
    ${model.review_queue ? storeCards(session) : ""}
    <div class="card">
      <h2>${say("modelTitle")}</h2><p id="fingerprint" class="hint">${say("modelLine", {model: model.model, count: model.classes.length})}</p>
      <div class="line">
        <button id="reload" type="button" @click=${() => swap(session, "reload")}>${say("reload")}</button>
        ${model.previous_model ? html`<button id="undo-reload" type="button" @click=${() => swap(session, "undo")}>${say("undoReload")}</button>` : ""}
      </div>
      ${notice(reloads)}
    </div>
    ${model.review_queue ? html`<div id="record" class="card">
      <h2>${say("recordTitle")}</h2>${record.events ? eventList(session, record.events) : ""}${notice(record)}</div>` : ""}
  </div></section>`;
}
