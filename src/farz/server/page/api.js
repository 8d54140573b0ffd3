// Calls to the service. Whatever goes wrong, a proxy's own page included, becomes a Failure with a code.

const SECONDS = 20, LONG_SECONDS = 300;

export class Failure extends Error {
  constructor(code, details = {}) {
    super(code);
    this.code = code;
    this.details = details;
  }
}

export const hooks = {tokenRefused: () => {}};

async function send(method, path, {body, query, isLong = false, keepalive = false}, read) {
  const token = sessionStorage.token, isFile = body instanceof ArrayBuffer;
  const headers = {"Content-Type": isFile ? "application/octet-stream" : "application/json"};
  if (token) headers.Authorization = `Bearer ${token}`;
  const signal = AbortSignal.timeout(1000 * (isLong ? LONG_SECONDS : SECONDS));
  try {
    const request = {method, headers, signal, keepalive, body: isFile ? body : JSON.stringify(body)};
    const response = await fetch(`v1/${path}${queryString(query)}`, request);
    if (response.ok) return await read(response);
    const problem = await response.json().catch(() => null);
    if (problem?.code === "no_token" && token === sessionStorage.token) hooks.tokenRefused();
    throw new Failure(problem?.code ?? (response.status === 413 ? "too_large" : "gateway"), {...problem, status: response.status});
  } catch (error) {
    if (error instanceof Failure) throw error;
    throw new Failure(signal.aborted ? "timeout" : error instanceof SyntaxError ? "not_farz" : "offline");
  }
}

function queryString(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map(value => [name, value]));
  const given = pairs.filter(([, value]) => value !== "" && value !== null && value !== undefined);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

const json = response => response.json();
export const get = (path, query) => send("GET", path, {query}, json);
export const post = (path, body, options) => send("POST", path, {body, ...options}, json);
export const remove = (path, query) => send("DELETE", path, {query, isLong: true}, json);

/** Saves the table that the service sends, and returns what its header Farz-Result says about it. */
export function download(method, path, options, name) {
  return send(method, path, {isLong: true, ...options}, async response => {
    if (!response.headers.has("Farz-Result")) throw new Failure("not_farz");
    const ending = /\.\w+(?=")/.exec(response.headers.get("Content-Disposition"))[0];
    const address = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), {href: address, download: name + ending}).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
    return {...JSON.parse(response.headers.get("Farz-Result")), name: name + ending};
  });
}

/** Who is asking, where the token does not say. The seat tells two people of one name, or two tabs, apart. */
export function signature() {
  sessionStorage.seat ??= crypto.getRandomValues(new Uint32Array(2)).join("-");
  return {reviewer: sessionStorage.reviewer, seat: sessionStorage.seat};
}
