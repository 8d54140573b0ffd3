// The Monitor screen.
import {get} from "./api.js";
import {classChart, dayChart, intervalChart} from "./charts.js";
import {act, notice} from "./feedback.js";
import {count, day, duration, moment, percent, say} from "./language.js";
import {html} from "./lit-html.js";
import {select} from "./parts.js";

export const newMonitor = () => ({days: 30, report: null, readAt: null, notice: null});

export function measure({monitor, refresh}) {
  refresh();
  return act(monitor, async isCurrent => {
    const report = await get("monitor", {days: monitor.days});
    if (isCurrent()) Object.assign(monitor, {report, readAt: Date.now()});
  });
}

const card = (id, title, ...content) => html`<div id=${id} class="card"><h2>${say(title)}</h2>${content}</div>`;
const hint = (...words) => html`<p class="hint">${say(...words)}</p>`;
const title = one => String(one.name ?? one.label);

function tiles({days, waits}, queue) {
  const total = name => days.reduce((sum, one) => sum + one[name], 0), texts = total("texts");
  const tile = (word, value, detail = "", kind = "") => html`<div class="tile ${kind}"><span>${say(word)}</span><strong>${value}</strong><small>${detail}</small></div>`;
  const oldest = seconds => seconds === null ? "" : say("oldest", {time: duration(seconds)});
  return html`<div class="tiles">
    ${queue ? [
      tile("urgentWaiting", count(queue.urgent), oldest(queue.oldest_urgent_seconds), queue.urgent ? "urgent" : ""),
      tile("option_waiting", count(queue.waiting), oldest(queue.oldest_seconds)),
      tile("medianWait", duration(waits.median_seconds), waits.decided ? say("nineInTen", {time: duration(waits.p90_seconds)}) : ""),
    ] : ""}
    ${tile("texts", count(texts), texts ? say("automaticShare", {share: percent(total("automatic") / texts)}) : "")}
  </div>`;
}

function precisionCard({live_precision: all, live_precision_of_model: own}) {
  if (!all.checked) return card("precision", "livePrecision", hint("noSpotChecks"));
  const figures = ({precision, interval, right, checked}) => (
    {share: percent(precision), low: percent(interval[0]), high: percent(interval[1]), right: count(right), checked: count(checked)});
  const kind = {met: "", missed: "urgent", unsure: "review"}[all.verdict];
  return card("precision", "livePrecision",
    html`<p>${say("precisionLine", figures(all))}</p><p class="band ${kind}">${say(`verdict_${all.verdict}`)}</p>`,
    intervalChart(all),
    own.checked === all.checked ? "" : own.checked ? hint("ownPrecision", figures(own)) : hint("noOwnPrecision"));
}

function volumeCard({days}) {
  const counted = value => one => one.texts ? value(one) : null;
  return card("volume", "volume", dayChart(days, [
    {name: say("routed"), kind: "first", value: counted(one => one.automatic)},
    {name: say("reviewed"), kind: "second", value: counted(one => one.texts - one.automatic - one.urgent)},
    {name: say("urgentShort"), kind: "alarm", value: counted(one => one.urgent)},
  ], value => count(value ?? 0)));
}

function waitCard(id, {days}, name) {
  return card(id, id, dayChart(days, [
    {name: say("ninthDecile"), kind: "pale", value: one => one[name].p90_seconds},
    {name: say("median"), kind: name === "waits" ? "first" : "alarm", value: one => one[name].median_seconds},
  ], duration, {stacked: false}));
}

function agreementCard({agreement}) {
  const bar = (agreed, total) => total ? {value: agreed / total, words: say("someOf", {some: count(agreed), all: count(total)})} : null;
  const rows = agreement.toSorted((a, b) => b.reviews + b.spot_checks - a.reviews - a.spot_checks)
    .map(one => ({title: title(one), bars: [bar(one.spot_checks_agreed, one.spot_checks), bar(one.reviews_agreed, one.reviews)]}));
  const series = [{name: say("option_spot_check"), kind: "first"}, {name: say("reviewed"), kind: "second"}];
  return card("agreement", "agreement", hint("aboutAgreement"), classChart(rows, series, 1));
}

function mixCard({class_mix, drift}) {
  const bar = value => value === null ? null : {value, words: percent(value)}, size = one => Math.max(one.share, one.expected);
  const shown = class_mix.some(one => one.texts) ? class_mix.filter(size).toSorted((a, b) => size(b) - size(a)) : [];
  const rows = shown.map(one => ({title: title(one), bars: [bar(one.share), bar(one.expected)]}));
  const series = [{name: say("lately"), kind: "first"}, {name: say("inTraining"), kind: "pale"}];
  const verdict = drift.class_mix_changed ? html`<p class="band review">${say("mixChanged")}</p>` : drift.class_mix_distance === null ? "" : hint("noClearChange");
  return card("mix", "classMix", drift.texts ? hint("recentTexts", {count: count(drift.texts), day: day(drift.since)}) : "",
    verdict, classChart(rows, series, Math.max(...shown.map(size))));
}

function unfamiliarCard({days, drift}) {
  const series = [{name: say("option_unfamiliar"), kind: "second", value: one => one.texts ? one.unfamiliar / one.texts : null}];
  return card("unfamiliar", "unfamiliarTexts",
    drift.unfamiliar_rose ? html`<p class="band review">${say("unfamiliarRose")}</p>` : drift.texts ? hint("noClearChange") : "",
    dayChart(days, series, percent, {line: {name: say("usualLevel"), value: drift.unfamiliar_usual}}));
}

export function monitorScreen(session) {
  const {monitor} = session, {report} = monitor;
  const setDays = days => {
    monitor.days = Number(days);
    measure(session);
  };
  return html`<section id="monitor">
    <div class="line ends">
      ${select("period", "period", [7, 30, 90].map(days => [days, say(`option_${days}`)]), monitor.days, setDays)}
      <button id="measure" type="button" @click=${() => measure(session)}>${say("refresh")}</button>
      ${report ? html`<span class="hint">${say("readAt", {time: moment(monitor.readAt)})}</span>` : ""}
    </div>
    ${notice(monitor)}
    ${report ? html`${tiles(report, session.status?.counts ?? report.queue)}<div class="cards">
      ${report.queue ? precisionCard(report) : ""}${volumeCard(report)}
      ${report.queue ? [waitCard("waitingTime", report, "waits"), waitCard("urgentWaitingTime", report, "urgent_waits"), agreementCard(report)] : ""}
      ${mixCard(report)}${unfamiliarCard(report)}
    </div>` : ""}
  </section>`;
}
