// The page is drawn from this state alone, by lit-html, which puts users' text in only as text.
//
// All that came from the service is inside `session`. Signing out drops it whole, and a reply that comes later still
// goes to the session that asked for it, which nobody draws.
import {render} from "./lit-html.js";

export const page = {
  english: localStorage.language === "en",
  session: null,
  entrance: {needsToken: false, token: "", notice: null},
  dialog: null,
};

let view = () => "";

export function drawWith(wholeView) {
  view = wholeView;
  draw();
}

export function draw() {
  render(view(), document.body);
}

/** An event handler that changes the state, and then draws it. */
export const change = handler => event => {
  handler(event);
  draw();
};

export const submit = handler => event => {
  event.preventDefault();
  handler();
};

export function focus(id) {
  draw();
  document.getElementById(id)?.focus();
}

export const isReviewer = session => session.model.review_queue && session.me.role !== "client";
export const isAdmin = session => session.me.role === "admin";
