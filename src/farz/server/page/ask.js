// The Question screen. A verdict belongs to the very text that was sent, and goes as soon as that text is edited.
import {Failure, post} from "./api.js";
import {describe} from "./failures.js";
import {act, notice} from "./feedback.js";
import {classTitle, contextName, direction, percent, readable, say} from "./language.js";
import {html} from "./lit-html.js";
import {flagChips, patientText} from "./parts.js";
import {change, draw, page, submit} from "./state.js";

export const newAsk = () => ({text: "", wasAsked: false, isReplacing: false, context: {}, result: null, notice: null});

function classify({ask, model}) {
  const {text} = ask, context = Object.fromEntries(Object.entries(ask.context).filter(([, value]) => value.trim()));
  Object.assign(ask, {result: null, wasAsked: true});
  return act(ask, async isCurrent => {
    if (!text.trim()) throw new Failure("nothing_given");
    if (Array.from(text).length > model.limits.text_characters) throw new Failure("text_too_long");
    const reply = await post("predict", {texts: [text], context: [context]}).catch(error => {
      if (!error.details.predictions) throw error;
      return {...error.details, notQueued: error};  // the verdict holds, though the queue has failed
    });
    if (!isCurrent()) return;
    const result = ask.result = {text, prediction: reply.predictions[0], receipt: reply.queue?.[0], notQueued: reply.notQueued, unread: reply.unread_context};
    if (result.prediction.label !== null) explain(result, context, reply.predictions[0].label);
  });
}

async function explain(result, context, label) {
  result.isExplaining = true;
  const explanation = await post("explain", {text: result.text, context}).catch(() => null);
  // After a reload it may be another model's, and about another label.
  Object.assign(result, {isExplaining: false, explanation: explanation?.label === label ? explanation : null});
  draw();
}

function highlighted(text, weighted) {
  const letters = Array.from(text);  // the service counts code points
  const top = weighted.reduce((largest, word) => Math.max(largest, Math.abs(word.weight)), 0);
  const pieces = [];
  let done = 0;
  for (const word of weighted.filter(word => Math.abs(word.weight) > top / 10).sort((a, b) => a.start - b.start)) {
    const side = word.weight > 0 ? "for" : "against", strength = `--strength: ${0.12 + 0.38 * Math.abs(word.weight) / top}`;
    pieces.push(letters.slice(done, word.start).join(""));
    pieces.push(html`<mark class=${side} title=${say(`${side}Label`)} .style=${strength}>${word.word}</mark>`);
    done = word.end;
  }
  return [...pieces, letters.slice(done).join("")];
}

/** Concepts are named in English, so the Arabic page shows the patient's words for them. */
function conceptChip({concept, words, denied}) {
  const shown = page.english ? concept : words;
  return html`<bdi class="chip">${denied ? html`<s>${shown}</s> (${say("denied")})` : shown}</bdi>`;
}

function reasons(session, {text, explanation, isExplaining}) {
  if (!explanation) return html`${patientText(text, "asked")}<p class="hint">${say(isExplaining ? "explaining" : "noExplanation")}</p>`;
  return html`
    <h3>${say("words")}</h3>
    <p id="words" class="text" dir=${direction(text)}>${highlighted(text, explanation.words)}</p>
    <p id="legend" class="hint"><mark class="for">${say("forLabel")}</mark><mark class="against">${say("againstLabel")}</mark></p>
    ${explanation.concepts.length ? html`
      <h3>${say("concepts")}</h3><p id="concepts" class="chips">${explanation.concepts.map(conceptChip)}</p>` : ""}
    ${explanation.cases.length ? html`<div id="similar"><h3>${say("cases")}</h3><ul>${explanation.cases.map(one => html`
      <li><bdi>${classTitle(session, one.label)}</bdi>
        <span class="hint">${say("caseLine", {id: one.id, similarity: percent(one.similarity)})}</span>
        ${one.text ? html`<p dir=${direction(one.text)}>${readable(one.text).slice(0, 300)}</p>` : ""}
      </li>`)}</ul></div>` : ""}`;
}

function queueLine(session, {receipt, notQueued, prediction}) {
  if (notQueued) return html`<p id="queued" class="notice failed" role="alert">${say("notQueued")} ${describe(notQueued)}</p>`;
  if (!(prediction.review || receipt) || prediction.label === null) return "";
  const words = !receipt ? say("noQueue") : receipt.status === "waiting" ? say("queued", receipt)
    : say("decidedBefore", {name: classTitle(session, receipt.label)});
  return html`<p id="queued" class="hint">${words}</p>`;
}

function verdict(session, result) {
  const {label, confidence, department, urgent, review, reason, flags, candidates, opinion} = result.prediction;
  return html`<div id="result">
    <p id="status" class="band ${urgent ? "urgent" : review ? "review" : ""}">${say(reason ?? "automatic")}${flagChips(flags)}</p>
    ${queueLine(session, result)}
    ${result.unread?.map(name => html`<p class="band review">${say("unreadContext", {name: contextName(session.model.accepted_context[name] ?? name)})}</p>`)}
    ${label === null ? "" : html`
      <div class="verdict"><h2><bdi id="label">${classTitle(session, label)}</bdi></h2><p>${say("confidence")} ${percent(confidence)}</p></div>
      ${opinion === undefined ? "" : html`<p id="opinion" class="hint">${say("opinion", {name: classTitle(session, opinion)})}</p>`}
      ${department ? html`<p class="hint">${say("department", {department})}</p>` : ""}
      ${candidates.length > 1 ? html`<h3>${say("candidates")}</h3>
        <p class="chips">${candidates.slice(1).map(one => html`<bdi class="chip">${classTitle(session, one)}</bdi>`)}</p>` : ""}
      ${reasons(session, result)}`}
  </div>`;
}

export function askScreen(session) {
  const {ask} = session;
  const edit = set => change(event => {
    set(event.target.value);
    ask.result = ask.notice = null;
  });
  // An age stays while its question is corrected, and goes once the question is replaced by another patient's.
  const aboutToEdit = ({target: box}) => ask.isReplacing = box.selectionEnd - box.selectionStart === box.value.length;
  const setText = text => {
    if (ask.wasAsked && (ask.isReplacing || !text)) Object.assign(ask, {wasAsked: false, context: {}});
    ask.text = text;
  };
  const pressed = event => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit(() => classify(session))(event);
  return html`<section id="ask">
    <form @submit=${submit(() => classify(session))} @keydown=${pressed}>
      <label for="question">${say("question")}</label>
      <textarea id="question" rows="4" autocomplete="off" dir=${direction(ask.text)} .value=${ask.text}
        @beforeinput=${aboutToEdit} @input=${edit(setText)}></textarea>
      <div class="fields">${Object.entries(session.model.accepted_context).map(([name, kind], at) => html`
        <div class="field narrow"><label for="context-${at}">${say("optional", {name: contextName(kind === "age" || kind === "sex" ? kind : name)})}</label>
          <input id="context-${at}" dir="auto" maxlength="200" autocomplete="off" .value=${ask.context[name] ?? ""}
            @input=${edit(value => ask.context[name] = value)}></div>`)}
      </div>
      <div class="line">
        <button id="classify" class="main">${say("classify")}</button>
        <button type="button" @click=${change(() => session.ask = newAsk())}>${say("clear")}</button>
        <span class="hint keys"><kbd>Ctrl</kbd><kbd>⏎</kbd></span>
      </div>
    </form>
    ${notice(ask)}
    <div aria-live="polite">${ask.result ? verdict(session, ask.result) : ""}</div>
  </section>`;
}
