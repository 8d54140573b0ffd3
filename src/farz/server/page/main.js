// The frame of the page: signing in and out, the tabs, and the watch on the queue.
import {adminScreen, newAdmin, readRecord} from "./admin.js";
import {Failure, get, hooks} from "./api.js";
import {askScreen, newAsk} from "./ask.js";
import {dropIfErased, giveBack, needsName, newDesk, open, takeNext, tend} from "./desk.js";
import {describe} from "./failures.js";
import {act, dialog, notice} from "./feedback.js";
import {fileScreen, newFile} from "./file.js";
import {count, duration, say} from "./language.js";
import {dropErasedRows, listScreen, newList, search} from "./list.js";
import {html} from "./lit-html.js";
import {measure, monitorScreen, newMonitor} from "./monitor.js";
import {pressAtDesk, reviewScreen} from "./review.js";
import {change, draw, drawWith, focus, isAdmin, isReviewer, page, submit} from "./state.js";

const STATUS_MS = 3000, MONITOR_MS = 60000;
const TABS = {
  ask: {view: askScreen, enter: () => focus("question")},
  file: {view: fileScreen},
  review: {view: reviewScreen, isFor: isReviewer, enter: session => needsName(session) ? focus("reviewer") : takeNext(session)},
  list: {view: listScreen, isFor: isReviewer, enter: session => search(session)},
  monitor: {view: monitorScreen, enter: measure},
  admin: {view: adminScreen, isFor: isAdmin, enter: readRecord},
};
const tabsFor = session => Object.keys(TABS).filter(name => TABS[name].isFor?.(session) ?? true);

/** `number` is a question to open at the desk. */
function goTo(session, name, number) {
  if (session.tab === "review" && name !== "review") giveBack(session);
  if (name !== "list") session.list.rows = [];
  session.tab = sessionStorage.tab = name;
  draw();
  if (number && !needsName(session)) open(session, number);
  else TABS[name].enter?.(session);
}

/** Ask how much waits, and whether the model has changed or anything was erased. */
async function refresh(session) {
  if (!isReviewer(session) || page.session !== session) return;
  const asked = session.askedAt = performance.now();
  session.nAsking++;
  try {
    const status = await get("review/status");
    if (asked !== session.askedAt) return;
    Object.assign(session, {status, outage: null});
    if (status.model !== session.model.model) session.model = await get("model");
    if (session.lastErasure !== status.counts.last_erasure) await dropErased(session);
    session.lastErasure = status.counts.last_erasure;
  } catch (error) {
    session.outage = error;
  } finally {
    session.nAsking--;
    draw();
  }
}

async function dropErased(session) {
  const {ask} = session, number = ask.result?.receipt?.number;
  await Promise.all([dropIfErased(session), dropErasedRows(session), number && get(`review/questions/${number}`).catch(error => {
    if (error.code !== "no_such_question") throw error;
    if (ask.result?.receipt?.number === number) session.ask = newAsk();
  })]);
}

function everySecond() {
  const {session} = page, now = performance.now();
  if (!session) return;
  if (!session.nAsking && now - session.askedAt >= STATUS_MS - 100) refresh(session);
  if (session.tab === "monitor" && !session.monitor.notice && Date.now() - session.monitor.readAt > MONITOR_MS) measure(session);
  tend(session).finally(draw);
}

function enter() {
  return act(page.entrance, async () => {
    const [me, model] = await Promise.all([get("me"), get("model")]);
    const session = page.session = {
      me, model, tab: null, status: null, outage: null, askedAt: 0, nAsking: 0, lastErasure: null,
      ask: newAsk(), file: newFile(), desk: newDesk(), list: newList(), monitor: newMonitor(), admin: newAdmin(),
      refresh: () => refresh(session),
      goTo: (name, number) => goTo(session, name, number),
    };
    Object.assign(page.entrance, {needsToken: false, token: ""});
    const usual = me.role === "reviewer" && model.review_queue ? "review" : "ask";
    goTo(session, tabsFor(session).includes(sessionStorage.tab) ? sessionStorage.tab : usual);
    refresh(session);
  });
}

function signIn() {
  const token = page.entrance.token.replace(/[\s\p{Cf}]/gu, "");
  if (!/^[!-~]+$/.test(token)) return act(page.entrance, () => Promise.reject(new Failure(token ? "token_letters" : "nothing_given")));
  sessionStorage.token = token;
  return enter();
}

/** Nothing of the session stays, on the screen or in the browser's storage. */
function leave(notice) {
  document.querySelector("dialog").close();
  sessionStorage.clear();
  Object.assign(page, {session: null, entrance: {needsToken: true, token: "", notice}});
  draw();
  document.getElementById("token").value = "";
  focus("token");
}

function signOut() {
  giveBack(page.session);
  leave({kind: "done", words: () => say("signedOut")});
}

hooks.tokenRefused = () => leave(sessionStorage.token ? {kind: "failed", words: () => describe({code: "no_token"})} : null);

function entrance() {
  const {entrance} = page;
  return html`<section id="sign-in">
    ${entrance.needsToken ? html`<form @submit=${submit(signIn)}>
      <label for="token">${say("token")}</label>
      <div class="line"><input id="token" type="password" dir="ltr" autocomplete="off" @input=${event => entrance.token = event.target.value}>
        <button class="main">${say("signIn")}</button></div>
    </form>` : ""}
    ${notice(entrance)}
    ${!entrance.needsToken && entrance.notice?.kind === "failed" ? html`<div class="line"><button type="button" @click=${enter}>${say("retry")}</button></div>` : ""}
  </section>`;
}

function alerts(session) {
  const counts = session.status?.counts, {desk, tab, outage} = session;
  const isOnIt = tab === "review" && desk.item?.urgent;
  const take = () => {
    Object.assign(desk, {skipped: [], pause: null});
    goTo(session, "review");
  };
  return html`<div class="alerts ${tab === "review" ? "below" : ""}">
    ${outage ? html`<p id="outage" class="notice failed" role="alert">${say(outage.code?.startsWith("store") ? "queueDown" : "outage")}</p>` : ""}
    ${counts?.urgent_free && !isOnIt ? html`<p id="urgent-waiting" class="band urgent">
      <strong role="alert">${say("urgentFree", {count: count(counts.urgent_free)})}</strong>
      <span class="wait">${say("oldest", {time: duration(counts.oldest_urgent_seconds)})}</span>
      <button type="button" @click=${take}>${say("openIt")}</button></p>` : ""}
  </div>`;
}

function wholePage() {
  const {session} = page, nUrgent = session?.status?.counts.urgent;
  Object.assign(document.documentElement, page.english ? {lang: "en", dir: "ltr"} : {lang: "ar", dir: "rtl"});
  document.title = (nUrgent ? `(${nUrgent}) ${say("urgentShort")} · ` : "") + say("title");
  const switchLanguage = change(() => localStorage.language = (page.english = !page.english) ? "en" : "ar");
  return html`
    <header>
      <div><h1>${say("title")}</h1><p>${say("tagline")}</p></div>
      <div class="line small">
        ${session?.me.has_account ? html`<span id="me" class="hint"><bdi>${session.me.name}</bdi> · ${say(`role_${session.me.role}`)}</span>` : ""}
        ${session && sessionStorage.token ? html`<button id="sign-out" type="button" @click=${signOut}>${say("signOut")}</button>` : ""}
        <button id="language" type="button" lang=${page.english ? "ar" : "en"} @click=${switchLanguage}>${say("otherLanguage")}</button>
      </div>
    </header>
    ${session?.tab ? html`
      <nav>${tabsFor(session).map(name => html`
        <button type="button" data-tab=${name} aria-current=${name === session.tab} @click=${() => goTo(session, name)}>${say(`tab_${name}`)}</button>`)}
      </nav>
      ${alerts(session)}
      <main>${TABS[session.tab].view(session)}</main>` : html`<main>${entrance()}</main>`}
    ${dialog()}`;
}

document.addEventListener("keydown", event => page.session?.tab === "review" && pressAtDesk(page.session, event));
window.addEventListener("pagehide", () => page.session && giveBack(page.session));
setInterval(everySecond, 1000);
drawWith(wholePage);
enter();
