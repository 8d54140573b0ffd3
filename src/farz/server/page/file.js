// The File screen: see how a table is read, settle its sheet and columns, and get it back classified.
import {download, Failure, post} from "./api.js";
import {act, isWorking, notice} from "./feedback.js";
import {count, direction, listed, say} from "./language.js";
import {html} from "./lit-html.js";
import {field, select} from "./parts.js";

const FORMATS = ["xlsx", "xlsm", "xls", "ods", "csv", "tsv", "txt", "json", "jsonl"];
const ENCODINGS = ["utf-8", "cp1256", "utf-16", "iso-8859-6", "cp1252"];

export const newFile = (chosen = null) => ({chosen, layout: {}, columns: {}, preview: null, notice: null});

/** It is read anew each time, so that an edit since it was chosen is never passed over. */
async function upload({chosen, layout, columns}, limit) {
  const format = chosen.name.split(".").pop().toLowerCase();
  if (!FORMATS.includes(format)) throw new Failure("unknown_format");
  if (chosen.size > limit) throw new Failure("too_large");
  const body = await chosen.arrayBuffer().catch(() => {
    throw new Failure("file_changed");
  });
  return {body, query: {format, ...layout, ...columns}, isLong: true};
}

function preview({file, model}) {
  return act(file, async isCurrent => {
    if (file.preview) file.preview.isStale = true;
    const {body, ...options} = await upload(file, model.limits.upload_bytes);
    const shown = await post("preview-file", body, options);
    if (!isCurrent()) return;
    file.preview = shown;
    file.columns.context_column ??= shown.context_choices;
    if (shown.problem) throw new Failure(shown.problem.code, shown.problem);
    return () => say("rowsRead", {rows: count(shown.rows)});
  });
}

function classify({file, model}) {
  return act(file, async () => {
    const name = `${file.chosen.name.replace(/\.\w+$/, "")}-farz`;
    const result = await download("POST", "classify-file", await upload(file, model.limits.upload_bytes), name);
    const counts = Object.fromEntries(["rows", "review", "urgent", "waiting"].map(key => [key, count(result[key])]));
    return () => `${say("fileDone", {...counts, name: result.name})} ${model.review_queue ? say("fileQueued", counts) : ""}`;
  });
}

function layoutFields(session) {
  const {file} = session, shown = file.preview;
  const set = name => value => {
    file.layout = name === "sheet" ? {sheet: value} : {...file.layout, [name]: value};
    file.columns = {};
    preview(session);
  };
  const unchosen = value => value ? [] : [["", say("choose")]], named = names => names.map(name => [name, name]);
  const sheet = file.layout.sheet ?? shown.sheet, isText = /\.(csv|tsv|txt)$/i.test(file.chosen.name);
  return html`<div class="fields">
    ${shown.sheets.length > 1 ? select("sheet", "sheet", [...unchosen(sheet), ...named(shown.sheets)], sheet, set("sheet")) : ""}
    ${/\.jsonl?$/i.test(file.chosen.name) ? "" : field("header-row", "headerRow", html`
      <input id="header-row" type="number" min="1" .value=${String(file.layout.header_row ?? shown.header_row ?? "")}
        @change=${event => set("header_row")(event.target.value)}>`)}
    ${isText || shown.problem?.code === "wrong_encoding"
      ? select("encoding", "encoding", [["", say("detected")], ...named(ENCODINGS)], file.layout.encoding, set("encoding")) : ""}
  </div>`;
}

function columnFields(session) {
  const {file} = session, {columns, roles, context_choices} = file.preview;
  const names = [...new Set(columns.filter(name => name.trim()))];
  const chosen = role => [file.columns[`${role}_column`] ?? roles[role] ?? []].flat();
  const set = (role, value) => {
    file.columns[`${role}_column`] = value;
    file.layout = {...file.layout, sheet: file.preview.sheet, header_row: file.preview.header_row};  // as the clerk saw them
    preview(session);
  };
  const boxes = (role, label, choices) => html`<fieldset id="${role}-columns"><legend>${say(label)}</legend>${choices.map(name => html`
    <label class="box"><input type="checkbox" .checked=${chosen(role).includes(name)}
      @change=${event => set(role, choices.filter(one => one === name ? event.target.checked : chosen(role).includes(one)))}>
      <bdi>${name}</bdi></label>`)}</fieldset>`;
  const one = role => {
    const isFound = roles[role] && !file.columns[`${role}_column`];
    const options = [...isFound ? [] : [["", say("none")]], ...names.map(name => [name, name])];
    return select(`${role}-column`, `${role}Column`, options, chosen(role)[0], value => set(role, value || undefined));
  };
  return html`
    ${boxes("text", "textColumns", names)}
    ${context_choices.length ? boxes("context", "contextColumns", context_choices) : ""}
    <div class="fields">${["id", "patient", "answer"].map(one)}</div>`;
}

function firstRows({columns, first_rows, roles, doubtful_rows}) {
  const read = Object.values(roles).flat(), kind = name => roles.text?.includes(name) ? "question" : read.includes(name) ? "read" : "";
  return html`
    <h3>${say("firstRows")}</h3>
    <div class="scrolls" tabindex="0" role="region" aria-label=${say("firstRows")}><table id="preview">
      <tr>${columns.map(name => html`<th class=${kind(name)}><bdi>${name}</bdi></th>`)}</tr>
      ${first_rows.map(row => html`<tr>${row.map((cell, at) => html`
        <td class=${kind(columns[at])} dir=${direction(cell)}><span class="clamped">${cell}</span></td>`)}</tr>`)}
    </table></div>
    ${doubtful_rows.length ? html`<p class="band review">${say("doubtfulRows", {rows: listed(doubtful_rows)})}</p>` : ""}`;
}

export function fileScreen(session) {
  const {file} = session, shown = file.preview;
  const chose = event => {
    if (!event.target.files.length) return;
    session.file = newFile(event.target.files[0]);
    event.target.value = "";  // so that the same file can be chosen again once it has been edited
    preview(session);
  };
  const isReady = shown && !shown.problem && !shown.isStale && !isWorking(file);
  return html`<section id="file">
    <p>${say("aboutFiles")}</p>
    <div class="line">
      <input id="upload" type="file" hidden accept=${FORMATS.map(format => `.${format}`).join()} @change=${chose}>
      <button id="choose-file" type="button" class=${file.chosen ? "" : "main"}
        @click=${() => document.getElementById("upload").click()}>${say("chooseFile")}</button>
      <bdi class="breaks">${file.chosen?.name}</bdi>
    </div>
    ${shown ? layoutFields(session) : ""}
    ${shown?.columns.length ? [columnFields(session), firstRows(shown)] : ""}
    <div>
      ${notice(file)}
      ${shown ? html`<div class="line"><button id="classify-file" type="button" class="main" aria-disabled=${!isReady}
        @click=${() => isReady && classify(session)}>${say("classifyFile")}</button></div>` : ""}
    </div>
  </section>`;
}
