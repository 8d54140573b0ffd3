// Choose any class by typing part of its name. Enter takes what is visibly marked, or asks about a new class.
import {confirmed} from "./feedback.js";
import {classTitle, folded, say} from "./language.js";
import {html} from "./lit-html.js";
import {change, draw, submit} from "./state.js";

export const newPicker = () => ({typed: "", marked: -1});

function options(session, typed) {
  const labels = [...session.model.classes.map(one => one.label), ...session.status?.new_classes ?? []];
  const all = labels.map(label => ({label, title: classTitle(session, label)})), wanted = folded(typed);
  const isExact = ({title}) => folded(title) === wanted;
  const found = all.filter(({title}) => folded(title).includes(wanted));
  found.sort((a, b) => isExact(b) - isExact(a) || a.title.localeCompare(b.title, "ar", {numeric: true}));
  const mayBeNew = /\p{L}/u.test(wanted) && !found.some(isExact);
  return mayBeNew ? [...found, {label: typed.trim(), title: typed.trim(), isNew: true}] : found;
}

/** A digit here was mostly meant for a candidate, so it marks nothing. Nor is a new class ever marked unasked. */
function firstMarked(session, typed) {
  const [first] = options(session, typed);
  return first && !first.isNew && /\p{L}/u.test(typed) ? 0 : -1;
}

export function picker(session, state, {choose, close, isOff}) {
  const shown = options(session, state.typed);
  const take = async option => {
    if (!option || isOff) return;
    if (!option.isNew || await confirmed(() => say("reallyNewClass", {name: option.title}), "addClass")) choose(option);
  };
  const typed = change(event => Object.assign(state, {typed: event.target.value, marked: firstMarked(session, event.target.value)}));
  const pressed = event => {
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
    if (event.key === "Escape") close();
    if (event.key === "Enter" && event.repeat) event.preventDefault();
    if (!step) return;
    event.preventDefault();
    state.marked = Math.min(Math.max(state.marked + step, 0), shown.length - 1);
    draw();
    document.getElementById(`class-${state.marked}`)?.scrollIntoView({block: "nearest"});
  };
  return html`<form class="picker" @submit=${submit(() => take(shown[state.marked] ?? (shown[0]?.isNew && shown[0])))}>
    <label for="other">${say("findClass")}</label>
    <input id="other" role="combobox" aria-expanded="true" aria-controls="classes" aria-activedescendant="class-${state.marked}"
      dir="auto" maxlength="200" autocomplete="off" .value=${state.typed} @input=${typed} @keydown=${pressed}>
    <div id="classes" role="listbox" aria-label=${say("specialty")}>${shown.map((option, at) => html`
      <button id="class-${at}" type="button" role="option" tabindex="-1" aria-selected=${at === state.marked} aria-disabled=${isOff}
        @click=${() => take(option)}>${option.isNew ? say("newClass", {name: option.title}) : html`<bdi>${option.title}</bdi>`}</button>`)}
    </div>
    <p class="hint ${shown.length ? "keys" : ""}">${say(shown.length ? "pickerKeys" : "noSuchClass")}</p>
  </form>`;
}
