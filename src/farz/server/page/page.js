// Users' text only ever enters the page as text nodes.
import {flagNames, words} from "./words.js";

const $ = id => document.getElementById(id);
const state = {english: localStorage.language === "en", model: null, result: null, queue: null, item: null, last: null, after: 0, busy: false};
const say = key => words[key][Number(state.english)];
const percent = share => `\u2066${Math.round(100 * share)}%\u2069`;
const title = label => String(state.model.classes.find(one => one.label === label)?.name ?? label);

function make(tag, content, properties = {}) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...[content].flat());
  return element;
}

async function call(path, method = "GET", body = undefined) {
  const file = body instanceof File;
  const headers = {"Content-Type": file ? "application/octet-stream" : "application/json"};
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const response = await fetch(`v1/${path}`, {method, headers, body: file ? body : JSON.stringify(body)}).catch(() => {
    throw new Error(say("offline"));
  });
  if (response.ok) return response;
  if (response.status === 401) {
    $("sign-in").hidden = false;
    $("token").focus();
    throw new Error(sessionStorage.token ? say("wrongToken") : "");
  }
  const message = response.status === 409 ? say("taken") : (await response.json()).detail;
  throw Object.assign(new Error(message), {status: response.status});
}

const json = async (...request) => (await call(...request)).json();

// One action at a time, so that a key held down cannot decide a question that nobody has read.
const action = work => async event => {
  event?.preventDefault();
  if (state.busy) return;
  state.busy = true;
  $("problem").textContent = "";
  try {
    await work();
  } catch (error) {
    $("problem").textContent = error.message;
  } finally {
    state.busy = false;
  }
};

async function download(response, name) {
  const address = URL.createObjectURL(await response.blob());
  make("a", "", {href: address, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}

function draw() {
  Object.assign(document.documentElement, state.english ? {lang: "en", dir: "ltr"} : {lang: "ar", dir: "rtl"});
  document.title = say("title");
  for (const element of document.querySelectorAll("[data-word]")) element.textContent = say(element.dataset.word);
  if (state.result) drawResult(state.result);
  if (state.queue) drawQueue(state.queue, state.item);
}

function highlighted(text, weighted) {
  const letters = Array.from(text);  // the service counts code points
  const top = weighted.reduce((largest, word) => Math.max(largest, Math.abs(word.weight)), 0);
  const pieces = [];
  let done = 0;
  for (const word of weighted.filter(word => Math.abs(word.weight) > top / 10).sort((a, b) => a.start - b.start)) {
    const side = word.weight > 0 ? "for" : "against";
    const mark = make("mark", word.word, {className: side, title: say(`${side}Label`)});
    mark.style.setProperty("--strength", 0.12 + 0.38 * Math.abs(word.weight) / top);
    pieces.push(letters.slice(done, word.start).join(""), mark);
    done = word.end;
  }
  return [...pieces, letters.slice(done).join("")];
}

// Concepts are named in English, so the Arabic page shows the patient's words for them.
function conceptChip({concept, words, denied}) {
  const [shown, hint] = state.english ? [concept, words] : [words, concept];
  return make("bdi", denied ? [make("s", shown), ` (${say("denied")})`] : shown, {title: hint});
}

// A built-in flag has a name in both languages. The platform's own rules go by the names that it gave them.
function outcome({reason, flags = []}) {
  const named = flags.map(flag => Object.hasOwn(flagNames, flag) ? flagNames[flag][Number(state.english)] : flag);
  return [say(reason ?? "automatic"), ...named.flatMap(name => [" ", make("bdi", name, {className: "flag"})])];
}

function drawResult({text, prediction, explanation}) {
  const none = prediction.label === null;
  $("result").hidden = false;
  $("label").textContent = none ? "" : title(prediction.label);
  $("department").textContent = prediction.department ? `${say("department")}: ${prediction.department}` : "";
  $("confidence").textContent = none ? "" : `${say("confidence")} ${percent(prediction.confidence)}`;
  $("status").replaceChildren(...outcome(prediction));
  $("status").className = prediction.urgent ? "urgent" : prediction.review ? "review" : "";
  $("others").hidden = prediction.candidates.length < 2;
  $("candidates").replaceChildren(...prediction.candidates.slice(1, 9).map(label => make("bdi", title(label))));
  $("reasons").hidden = none || !explanation;
  if ($("reasons").hidden) return;
  $("words").replaceChildren(...highlighted(text, explanation.words));
  $("recognised").hidden = !explanation.concepts.length;
  $("concepts").replaceChildren(...explanation.concepts.map(conceptChip));
  $("similar").hidden = !explanation.cases.length;
  $("cases").replaceChildren(...explanation.cases.map(one => make("li", [
    make("bdi", title(one.label)),
    make("span", `${say("id")} \u2068${one.id}\u2069 · ${say("similarity")} ${percent(one.similarity)}`, {className: "hint"}),
    one.text ? make("p", readable(one.text).slice(0, 300), {dir: "auto"}) : "",
  ])));
}

const readable = text => text.replaceAll("\n-------\n", ": ");

function drawQueue(queue, item) {
  $("counts").textContent = `${say("waiting")}: ${queue.waiting} · ${say("decided")}: ${queue.decided}`;
  $("item").hidden = $("skip").hidden = $("erase").hidden = !item;
  $("back").hidden = !state.last;
  $("export").disabled = !queue.decided;
  if (!item) return;
  $("item-text").textContent = readable(item.text);
  // Beside the urgent mark, the class's confidence would be read as the emergency's.
  const confidence = item.prediction.urgent ? "" : ` ${say("confidence")} ${percent(item.prediction.confidence)}`;
  $("item-reason").replaceChildren(...outcome(item.prediction), confidence);
  $("item-reason").className = item.prediction.urgent ? "urgent" : "hint";
  $("choices").replaceChildren(...item.prediction.candidates.slice(0, 9).map((label, at) => make(
    "button", [make("kbd", String(at + 1)), make("bdi", title(label))],
    {type: "button", className: at ? "" : "main", onclick: action(() => decide(label))},
  )));
}

async function nextQuestion() {
  state.queue = await json(`review?limit=1&after=${state.after}`);
  if (!state.queue.items.length && state.after) {
    state.after = 0;  // come round again to those that were skipped
    return nextQuestion();
  }
  showQuestion(state.queue.items[0]);
}

function showQuestion(item) {
  state.item = item;
  $("other").value = "";
  draw();
  $($("reviewer").value.trim() ? "item" : "reviewer").focus();
}

async function decide(label, newClass = false) {
  const reviewer = $("reviewer").value.trim();
  if (!reviewer) {
    $("reviewer").focus();
    throw new Error(say("needName"));
  }
  try {
    await call(`review/questions/${state.item.number}`, "POST", {label, reviewer, new_class: newClass});
  } catch (error) {
    if (error.status === 422 && !newClass) return confirm(say("newClass")) && decide(label, true);
    if (error.status === 404 || error.status === 409) await nextQuestion();
    throw error;
  }
  state.last = state.item;
  await nextQuestion();
}

async function openTab(name) {
  for (const tab of document.querySelectorAll("[data-tab]")) {
    tab.setAttribute("aria-current", tab.dataset.tab === name);
    $(tab.dataset.tab).hidden = tab.dataset.tab !== name;
  }
  if (name === "review") await nextQuestion();
  if (name === "ask") $("question").focus();
}

async function start() {
  state.model = await json("model");
  $("sign-in").hidden = true;
  document.querySelector("nav").hidden = false;
  document.querySelector("[data-tab=review]").hidden = !state.model.review_queue;
  $("classes").replaceChildren(...state.model.classes.map(one => make("option", "", {value: title(one.label)})));
  await openTab("ask");
}

$("language").onclick = () => {
  state.english = !state.english;
  localStorage.language = state.english ? "en" : "ar";
  draw();
};
$("sign-in").onsubmit = action(() => {
  sessionStorage.token = $("token").value.trim();
  return start();
});
for (const tab of document.querySelectorAll("[data-tab]")) tab.onclick = action(() => openTab(tab.dataset.tab));

$("ask-form").onsubmit = action(async () => {
  const text = $("question").value;
  $("result").hidden = true;
  state.result = null;
  state.result = {text, prediction: (await json("predict", "POST", {texts: [text]})).predictions[0]};
  draw();
  state.result.explanation = await json("explain", "POST", {text});
  draw();
});
$("question").onkeydown = event => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("ask-form").requestSubmit();
};

$("file-form").onsubmit = action(async () => {
  const [file] = $("upload").files;
  if (file.size > state.model.limits.upload_bytes) throw new Error(say("tooLarge"));
  const query = new URLSearchParams({format: file.name.split(".").pop().toLowerCase(), text_column: $("column").value.trim()});
  $("file-status").textContent = say("working");
  const response = await call(`classify-file?${query}`, "POST", file).finally(() => $("file-status").replaceChildren());
  await download(response, `classified-${file.name}`);
  $("file-status").textContent = say("downloaded");
});

$("reviewer").value = sessionStorage.reviewer ?? "";
$("reviewer").oninput = () => { sessionStorage.reviewer = $("reviewer").value; };
$("reviewer").onkeydown = event => { if (event.key === "Enter") $("item").focus(); };
$("other-form").onsubmit = action(() => decide($("other").value));
$("skip").onclick = action(() => {
  state.after = state.item.number;
  return nextQuestion();
});
$("back").onclick = action(() => showQuestion(state.last));
$("erase").onclick = action(async () => {
  if (!confirm(say("reallyErase"))) return;
  await call(`review/questions/${state.item.number}`, "DELETE");
  await nextQuestion();
});
$("export").onclick = action(async () => download(await call("review/export"), "decisions.csv"));
document.addEventListener("keydown", event => {
  // By the key's place, so that it works on an Arabic or a French layout too.
  const digit = /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];
  const elsewhere = $("review").hidden || !state.item || event.target.matches("input, textarea");
  if (!digit || elsewhere || event.repeat || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  if (digit === "0") $("other").focus();
  else $("choices").children[digit - 1]?.click();
});

draw();
action(start)();
