// Charts of plain elements, so that their text keeps its size on a phone and they turn round with the language.
import {day, percent, say} from "./language.js";
import {html} from "./lit-html.js";

const share = (value, top) => `${top ? 100 * Math.min(value / top, 1) : 0}%`;

export const legend = series => html`<p class="legend">${series.map(({name, kind}) => html`<span><i class=${kind}></i>${name}</span>`)}</p>`;

/** A column for each day, of stacked series. `line` marks a level. Under the chart, a table has the same figures. */
export function dayChart(days, series, format, {line, stacked = true} = {}) {
  const values = one => series.map(({value}) => value(one) ?? 0);
  const height = one => stacked ? values(one).reduce((sum, value) => sum + value) : Math.max(...values(one));
  const top = Math.max(...days.map(height), 1.25 * (line?.value ?? 0));
  const filled = days.filter(one => series.some(({value}) => value(one) !== null));
  if (!filled.length) return html`<p class="hint">${say("noData")}</p>`;
  const about = one => [day(one.day), ...series.map(({name, value}) => `${name}: ${format(value(one))}`)].join("\n");
  return html`
    <div class="chart" aria-hidden="true">
      <div class="axis"><span>${format(top)}</span><span>0</span></div>
      <div class="plot ${stacked ? "" : "overlaid"}">
        ${days.map(one => html`<div title=${about(one)}>${values(one).map((value, at) => html`
          <i class=${series[at].kind} .style=${`height: ${share(value, top)}`}></i>`)}</div>`)}
        ${line ? html`<hr .style=${`bottom: ${share(line.value, top)}`}>` : ""}
      </div>
      <div class="days"><span>${day(days[0].day)}</span><span>${day(days.at(-1).day)}</span></div>
    </div>
    ${legend(line ? [...series, {name: line.name, kind: "level"}] : series)}
    <details><summary>${say("asTable")}</summary><table>
      <tr><th>${say("day")}</th>${series.map(({name}) => html`<th>${name}</th>`)}</tr>
      ${filled.map(one => html`<tr><td>${day(one.day)}</td>${series.map(({value}) => html`<td>${format(value(one))}</td>`)}</tr>`)}
    </table></details>`;
}

/** A row for each class, with a bar for each series. A bar is its value and the words beside it. */
export function classChart(rows, series, top) {
  if (!rows.length) return html`<p class="hint">${say("noData")}</p>`;
  const lines = some => html`<div class="bars">${some.map(({title, bars}) => html`
    <bdi>${title}</bdi>
    <div>${bars.map((bar, at) => bar ? html`<p><span class="track"><i class=${series[at].kind} .style=${`width: ${share(bar.value, top)}`}></i></span>
      <span><span class="unseen">${series[at].name}</span>${bar.words}</span></p>` : "")}</div>`)}</div>`;
  const [first, rest] = [rows.slice(0, 10), rows.slice(10)];
  return html`${legend(series)}${lines(first)}
    ${rest.length ? html`<details><summary>${say("otherClasses", {count: rest.length})}</summary>${lines(rest)}</details>` : ""}`;
}

/** An estimate with its interval, against a target. */
export function intervalChart({precision, interval: [low, high], target, verdict}) {
  const start = Math.max(Math.floor(10 * Math.min(low, target) - 1) / 10, 0), place = value => share(value - start, 1 - start);
  return html`
    <div class="interval" aria-hidden="true">
      <i class="range ${verdict}" .style=${`inset-inline-start: ${place(low)}; width: ${share(high - low, 1 - start)}`}></i>
      <i class="point" .style=${`inset-inline-start: ${place(precision)}`}></i>
      <i class="target" .style=${`inset-inline-start: ${place(target)}`}></i>
    </div>
    <div class="days" aria-hidden="true"><span>${percent(start)}</span><span>${percent(1)}</span></div>
    ${legend([{name: say("interval"), kind: `range ${verdict}`}, {name: say("target", {share: percent(target)}), kind: "level"}])}`;
}
