// The Review screen and its keys.
import {canDecide, decide, erase, giveBack, needsName, setName, skip, takeNext, takeSkipped, undo} from "./desk.js";
import {isWorking, notice} from "./feedback.js";
import {classTitle, count, percent, say} from "./language.js";
import {html} from "./lit-html.js";
import {contextChips, flagChips, patientText, waited} from "./parts.js";
import {newPicker, picker} from "./picker.js";
import {change, focus, isAdmin, page, submit} from "./state.js";

const KEYED_CANDIDATES = 9;

function openPicker({desk}) {
  if (!desk.item) return;
  desk.picker ??= newPicker();
  focus("other");
}

function closePicker({desk}) {
  desk.picker = desk.item.spot_check ? newPicker() : null;
  focus("item");
}

/** Keys go by their place, so that they work on an Arabic or a French layout too. */
export function pressAtDesk(session, event) {
  const isTyping = event.target.matches("input, textarea, select");
  if (page.dialog || isTyping || event.repeat || event.ctrlKey || event.altKey || event.metaKey) return;
  const {item} = session.desk, digit = /^(?:Digit|Numpad)([1-9])$/.exec(event.code)?.[1];
  const label = item?.prediction?.candidates[digit - 1];
  const action = label !== undefined ? () => decide(session, item, {label}) : {
    Digit0: openPicker, Numpad0: openPicker, KeyS: skip, KeyU: undo, KeyN: item ? null : takeNext,
  }[event.code];
  if (!action) return;
  event.preventDefault();
  action(session);
}

function band(item) {
  if (item.urgent) {
    return html`<p id="item-reason" class="band urgent" role="alert"><strong>${say("urgentItem")}</strong>${flagChips(item.flags)}
      <span class="wait">${say("waitedFor", {time: waited(item)})}</span></p>`;
  }
  if (item.spot_check) return html`<p id="item-reason" class="band check">${say("aboutSpotCheck")}</p>`;
  return html`<p id="item-reason" class="band review">${say(item.prediction.reason)}${flagChips(item.flags)}
    <span class="wait">${say("waitedFor", {time: waited(item)})}</span></p>`;
}

function question(session, item) {
  const {desk} = session, isOff = !canDecide(session), choose = option => decide(session, item, option);
  return html`<div id="item" tabindex="-1" class=${item.urgent ? "urgent-item" : ""}>
    ${band(item)}
    <p class="chips hint"><span id="item-number">${say("numbered", item)}</span>${contextChips(item.context)}</p>
    ${patientText(item.text, "item-text")}
    ${item.prediction ? html`<div id="choices">
      ${item.prediction.candidates.map((label, at) => html`
        <button type="button" class=${at ? "" : "main"} aria-disabled=${isOff} @click=${() => choose({label})}>
          ${at < KEYED_CANDIDATES ? html`<kbd>${at + 1}</kbd>` : ""}<bdi>${classTitle(session, label)}</bdi>
          ${at ? "" : html`<small>${percent(item.prediction.confidence)}</small>`}</button>`)}
      <button id="other-class" type="button" @click=${() => openPicker(session)}><kbd>0</kbd>${say("otherClass")}</button>
    </div>` : ""}
    ${item.prediction?.opinion === undefined ? "" : html`
      <p id="opinion" class="hint">${say("opinion", {name: classTitle(session, item.prediction.opinion)})}</p>`}
    ${desk.picker ? picker(session, desk.picker, {choose, isOff, close: () => closePicker(session)}) : ""}
  </div>`;
}

function noQuestion(session) {
  const {desk, status} = session, nOpen = status ? status.counts.waiting + status.counts.spot_checks : 0;
  if (isWorking(desk)) return "";
  const words = desk.pause === "away" ? "away" : desk.pause || !status ? "" : nOpen ? "noneInHand" : "allDone";
  return html`<div id="no-item">
    ${words ? html`<p>${say(words)}</p>` : ""}
    <div class="line">
      <button id="next" type="button" class="main" @click=${() => takeNext(session)}><kbd>N</kbd>${say("takeNext")}</button>
      ${desk.skipped.length ? html`<button id="unskip" type="button" @click=${() => takeSkipped(session)}>${say("showSkipped")}</button>` : ""}
    </div>
  </div>`;
}

function nameForm(session) {
  const {desk} = session;
  return html`<section id="desk"><form @submit=${submit(() => setName(session))}>
    <label for="reviewer">${say("reviewer")}</label>
    <div class="line"><input id="reviewer" dir="auto" maxlength="200" autocomplete="name" .value=${desk.name}
      @input=${change(event => desk.name = event.target.value)}><button class="main">${say("start")}</button></div>
    <p class="hint">${say("aboutName")}</p>
    ${notice(desk)}
  </form></section>`;
}

export function reviewScreen(session) {
  if (needsName(session)) return nameForm(session);
  const {desk, status} = session, {item} = desk;
  const rename = () => {
    giveBack(session);
    delete sessionStorage.reviewer;
    desk.last = null;
    focus("reviewer");
  };
  return html`<section id="desk">
    <p id="counts" class="hint">${status ? say("counts", {waiting: count(status.counts.waiting), checks: count(status.counts.spot_checks), decided: count(status.counts.decided)}) : ""}</p>
    <div class="desk-notice">${notice(desk)}</div>
    ${item ? question(session, item) : noQuestion(session)}
    <div class="line">
      ${item ? html`<button id="skip" type="button" @click=${() => skip(session)}><kbd>S</kbd>${say("skip")}</button>` : ""}
      ${desk.last ? html`<button id="undo" type="button" @click=${() => undo(session)}><kbd>U</kbd>${say("undo")}</button>` : ""}
      ${item && isAdmin(session) ? html`<button id="erase" type="button" class="danger" @click=${() => erase(session)}>${say("eraseQuestion")}</button>` : ""}
      ${session.me.has_account ? "" : html`<button type="button" class="link" @click=${rename}>${say("notYou", {name: sessionStorage.reviewer})}</button>`}
    </div>
  </section>`;
}
