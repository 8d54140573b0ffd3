// Pieces that several screens show.
import {contextName, direction, duration, flagName, readable, say} from "./language.js";
import {html} from "./lit-html.js";

export const flagChips = flags => flags.map(flag => html` <bdi class="flag">${flagName(flag)}</bdi>`);

export const patientText = (text, id = "") => html`<p id=${id} class="text" dir=${direction(text)}>${readable(text)}</p>`;

export const contextChips = context => Object.entries(context).map(([kind, value]) => html`
  <span class="chip"><bdi>${contextName(kind)}</bdi>: <bdi>${value}</bdi></span>`);

/** The browser's clock may be wrong, so only the time since the item came is taken from it. */
export const stamped = item => item && {...item, fetchedAt: performance.now()};
export const waited = item => duration(item.waited_seconds + (item.decision ? 0 : (performance.now() - item.fetchedAt) / 1000));

export function field(id, label, control) {
  return html`<div class="field"><label for=${id}>${say(label)}</label>${control}</div>`;
}

/** `options` are pairs of a value and its words. */
export function select(id, label, options, chosen, choose) {
  return field(id, label, html`<select id=${id} @change=${event => choose(event.target.value)}>
    ${options.map(([value, words]) => html`<option value=${value} .selected=${String(value) === String(chosen ?? "")}>${words}</option>`)}
  </select>`);
}
