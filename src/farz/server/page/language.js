// Words, numbers and times in the page's language.
import {flagNames} from "./flag-names.js";
import {page} from "./state.js";
import {words} from "./words.js";

const locale = () => page.english ? "en-GB" : "ar-u-nu-latn";
export const pick = pair => pair[Number(page.english)];

/** A value keeps its own direction, so that a Latin name or an id does not upset an Arabic sentence. */
export const fill = (sentence, values = {}) => sentence.replace(/\{(\w+)\}/g, (_, name) => `\u2068${values[name]}\u2069`);
export const say = (key, values) => fill(pick(words[key]), values);

export const count = number => number.toLocaleString("en");
export const percent = share => share === null ? "–" : `\u2066${Math.round(100 * share)}%\u2069`;
export const listed = items => items.join(page.english ? ", " : "، ");
export const moment = time => new Date(time).toLocaleString(locale(), {dateStyle: "medium", timeStyle: "short"});
export const day = date => new Date(date).toLocaleDateString(locale(), {day: "numeric", month: "short", timeZone: "UTC"});

export function duration(seconds) {
  if (seconds === null) return "–";
  const [unit, length] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, length]) => seconds >= (length > 60 ? 2 : 1) * length)
    ?? ["second", 1];
  return Math.floor(seconds / length).toLocaleString(locale(), {style: "unit", unit, unitDisplay: "long"});
}

/** The platform's own rules go by the names that it gave them. */
export const flagName = flag => Object.hasOwn(flagNames, flag) ? pick(flagNames[flag]) : flag;
export const contextName = kind => kind === "age" || kind === "sex" ? say(kind) : kind;
export const personName = name => name === "local" ? say("localUser") : name === "farz" ? say("title") : name;

export function classTitle(session, label) {
  return String(session.model.classes.find(one => String(one.label) === String(label))?.name ?? label);
}

/** By most of its letters. A browser would go by the first, which may belong to a drug's Latin name. */
export function direction(text) {
  const arabic = text.match(/\p{Script=Arabic}/gu)?.length ?? 0, latin = text.match(/\p{Script=Latin}/gu)?.length ?? 0;
  if (!arabic && !latin) return page.english ? "ltr" : "rtl";
  return 3 * arabic >= latin ? "rtl" : "ltr";
}

/** AbjadMed's template underlines its headings. */
export const readable = text => text.replaceAll("\n-------\n", ": ");

/** Equal for the usual spellings of a name. */
export function folded(text) {
  const plain = text.normalize("NFKD").toLowerCase().replace(/[\p{M}ـ]/gu, "");
  const letters = plain.replaceAll("ى", "ي").replaceAll("ة", "ه").replace(/[٠-٩]/g, digit => digit.charCodeAt(0) - 0x660);
  return letters.split(/\s+/).map(word => word.replace(/^ال(?=..)/, "")).join(" ").trim();
}
