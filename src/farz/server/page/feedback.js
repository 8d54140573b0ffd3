// Every action says that it is working, and then how it ended, beside the control that started it.
import {Failure} from "./api.js";
import {describe} from "./failures.js";
import {say} from "./language.js";
import {html} from "./lit-html.js";
import {draw, page} from "./state.js";

export const isWorking = place => place.notice?.kind === "working";

/**
 * Runs `work`, and keeps its progress in `place.notice`. A later action in the same place takes the notice over.
 * `work` may return a function that words its success, so that the words follow a change of language.
 */
export async function act(place, work) {
  const working = place.notice = {kind: "working", words: () => say("working")};
  draw();
  let outcome;
  try {
    const words = await work(() => place.notice === working);
    outcome = words ? {kind: "done", words} : null;
  } catch (error) {
    if (!(error instanceof Failure)) console.error(error);
    outcome = {kind: "failed", words: () => describe(error)};
  }
  if (place.notice !== working) return;
  place.notice = outcome && {...outcome, isNew: true};
  draw();
  document.querySelector(".notice.new")?.scrollIntoView({block: "nearest"});
  if (outcome) place.notice.isNew = false;
}

export function notice({notice}) {
  return html`<div role="status" class="notices">${notice ? html`
    <p class="notice ${notice.kind} ${notice.isNew ? "new" : ""}" role=${notice.kind === "failed" ? "alert" : "none"}>${notice.words()}</p>` : ""}
  </div>`;
}

/** The browser's own box would have its buttons in the browser's language. */
export function confirmed(words, yes) {
  return new Promise(resolve => {
    page.dialog = {words, yes, resolve};
    draw();
    const box = document.querySelector("dialog");
    box.returnValue = "";
    box.showModal();
  });
}

export function dialog() {
  const answer = value => event => event.target.closest("dialog").close(value);
  const closed = event => {
    page.dialog?.resolve(event.target.returnValue === "yes");
    page.dialog = null;
    draw();
  };
  return html`<dialog aria-labelledby="dialog-words" @close=${closed}>${page.dialog ? html`
    <p id="dialog-words">${page.dialog.words()}</p>
    <div class="line">
      <button id="no" type="button" @click=${answer("no")}>${say("cancel")}</button>
      <button id="yes" type="button" class="main ${page.dialog.yes === "erase" ? "danger" : ""}" @click=${answer("yes")}>${say(page.dialog.yes)}</button>
    </div>` : ""}
  </dialog>`;
}
