// What a reviewer does at the desk: take a question, keep it while they are there, and decide it.
import {Failure, get, post, remove, signature} from "./api.js";
import {act, confirmed, isWorking} from "./feedback.js";
import {classTitle, say} from "./language.js";
import {stamped} from "./parts.js";
import {newPicker} from "./picker.js";
import {draw, page} from "./state.js";

/** A question takes no decision in its first moments, so that a double press cannot decide it unseen. */
const UNSEEN_MS = 500;
/** An empty desk takes the next question by itself only for someone who was there this recently. */
const PRESENT_MS = 60000;
const RENEW_MS = 20000;
const LOST = ["held", "decided", "no_such_question"];

let lastActive = performance.now();
for (const kind of ["keydown", "pointerdown", "pointermove", "wheel"]) {
  document.addEventListener(kind, () => lastActive = performance.now(), {passive: true, capture: true});
}

export const newDesk = () => ({
  name: sessionStorage.reviewer ?? "",
  item: null,
  isSeen: false,
  picker: null,
  skipped: [],
  last: null,  // the number of the latest question that was decided or skipped, for undo
  pause: null,  // why no question is taken until the reviewer asks: "away" or "lost"
  awayFrom: null,
  isCalling: false,
  notice: null,
});

export const needsName = session => !session.me.has_account && !sessionStorage.reviewer;
export const canDecide = ({desk}) => Boolean(desk.item) && desk.isSeen && !isWorking(desk);
const isAtDesk = session => page.session === session && session.tab === "review";

function show(session, item) {
  const {desk} = session;
  if (item && !isAtDesk(session)) return void giveBack(session, true);  // they left while it was on its way
  Object.assign(desk, {item: stamped(item), isSeen: false, picker: item?.spot_check ? newPicker() : null, pause: null});
  const shown = desk.item;
  draw();
  if (!shown) return;
  document.getElementById("item-text").scrollTop = 0;
  document.getElementById("item").focus({preventScroll: true});
  const top = document.getElementById("desk").getBoundingClientRect().top;
  if (top < 0) window.scrollBy(0, top);
  setTimeout(() => {
    if (desk.item?.number === shown.number) desk.isSeen = true;
    draw();
  }, UNSEEN_MS);
}

const claimed = async ({desk}) => (await post("review/claim", {...signature(), skip: desk.skipped.slice(-1000)})).item;
const held = async number => (await post(`review/questions/${number}/hold`, signature())).item;

/** One action at a time. If it shows that the question is no longer this reviewer's, the question leaves the screen. */
function atDesk(session, work) {
  const {desk} = session;
  if (isWorking(desk) || needsName(session)) return;
  const before = desk.item?.number;
  return act(desk, () => work(desk).catch(error => {
    if (LOST.includes(error.code) && error.details.number === before) Object.assign(desk, {item: null, pause: "lost"});
    throw error;
  }).finally(() => session.refresh()));
}

/** Marks a failure as being about the question on the screen. */
const about = item => error => {
  error.details.number = item.number;
  throw error;
};

export const takeNext = session => atDesk(session, async desk => {
  const again = desk.pause === "away" && await held(desk.awayFrom).catch(() => null);
  show(session, again || await claimed(session));
});

export const takeSkipped = session => atDesk(session, async desk => {
  if (desk.skipped.includes(desk.last)) desk.last = null;
  desk.skipped = [];
  show(session, await claimed(session));
});

export const open = (session, number) => atDesk(session, async () => show(session, await held(number)));

export function decide(session, item, {label, isNew = false}) {
  if (!canDecide(session) || session.desk.item.number !== item.number) return;
  return atDesk(session, async desk => {
    const body = {...signature(), label, new_class: isNew, replace: false};
    const decided = await post(`review/questions/${item.number}`, body).catch(about(item));
    Object.assign(desk, {item: null, last: item.number, skipped: desk.skipped.filter(number => number !== item.number)});
    show(session, await claimed(session).catch(() => null));  // the decision is saved, whatever becomes of this
    return () => say("saved", {number: item.number, name: classTitle(session, decided.label)});
  });
}

export function skip(session) {
  const {item} = session.desk;
  return item && atDesk(session, async desk => {
    desk.skipped.push(desk.last = item.number);
    show(session, await claimed(session));
    return () => say("skipped", item);
  });
}

export function undo(session) {
  const number = session.desk.last;
  return number && atDesk(session, async desk => {
    if (desk.skipped.at(-1) === number) {
      Object.assign(desk, {skipped: desk.skipped.slice(0, -1), last: null});
      return show(session, await held(number));
    }
    await post(`review/questions/${number}/withdraw`, {...signature(), replace: false}).catch(error => {
      if (LOST.includes(error.code)) desk.last = null;
      if (error.code !== "not_decided") throw error;  // an earlier try got through, and its reply was lost
    });
    desk.last = null;
    const item = await held(number).catch(() => null);
    if (item) show(session, item);
    return () => say("withdrawn", {number});
  });
}

export async function erase(session) {
  const {item} = session.desk;
  if (!await confirmed(() => say("reallyErase", item), "erase")) return;
  atDesk(session, async desk => {
    await remove(`review/questions/${item.number}`, signature()).catch(about(item));
    desk.item = null;
    show(session, await claimed(session).catch(() => null));
    return () => say("erasedOne", item);
  });
}

export function giveBack({desk}, isHeld = Boolean(desk.item)) {
  Object.assign(desk, {item: null, pause: null, notice: null});
  // If this is lost, the hold runs out.
  return isHeld ? post("review/release", signature(), {keepalive: true}).catch(() => {}) : null;
}

function lose(desk, item, error) {
  if (desk.item?.number !== item.number || !LOST.includes(error.code)) return;
  const words = () => say(error.code === "no_such_question" ? "erasedMeanwhile" : "takenMeanwhile");
  Object.assign(desk, {item: null, pause: "lost", notice: {kind: "failed", words}});
}

export async function dropIfErased({desk}) {
  const {item} = desk;
  if (item) await get(`review/questions/${item.number}`).catch(error => lose(desk, item, error));
}

/** Called every second. It renews the hold for someone who is there, and fills an empty desk. */
export async function tend(session) {
  const {desk, status} = session, {item} = desk, now = performance.now();
  if (!isAtDesk(session) || needsName(session) || isWorking(desk) || desk.isCalling) return;
  const holdMs = 1000 * item?.held_for_seconds, age = now - (item?.heldAt ?? item?.fetchedAt);
  desk.isCalling = true;
  try {
    if (item && age >= holdMs) {
      Object.assign(desk, {item: null, pause: "away", awayFrom: item.number, notice: null});
    } else if (item && age >= Math.min(RENEW_MS, holdMs / 3) && lastActive > now - age) {
      const renewed = await held(item.number).catch(error => lose(desk, item, error));
      if (renewed) Object.assign(item, {heldAt: now, held_for_seconds: renewed.held_for_seconds, urgent: renewed.urgent, flags: renewed.flags});
    } else if (!item && !desk.pause && now - lastActive < PRESENT_MS && status?.counts.waiting + status?.counts.spot_checks) {
      const next = await claimed(session).catch(() => null);
      if (next && !desk.item && !isWorking(desk)) show(session, next);
    }
  } finally {
    desk.isCalling = false;
  }
}

export function setName(session) {
  const {desk} = session;
  if (!desk.name.trim()) return act(desk, () => Promise.reject(new Failure("nothing_given")));
  sessionStorage.reviewer = desk.name.trim();
  return takeNext(session);
}
