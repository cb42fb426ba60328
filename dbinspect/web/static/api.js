// The address of the current view, and requests to the server about it.

/** An address reads `#view?name=value`. */
export function here() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { view: view || "records", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function address(view, params) {
  return `#${view}?${query(params)}`.replace(/\?$/, "");
}

function query(params) {
  return new URLSearchParams(Object.entries(params).filter(([, value]) => (value ?? "") !== ""));
}

/** This file's own path holds the token, and so does every path relative to it. */
export function url(name, params) {
  return new URL(`api/${name}?${query(params)}`, import.meta.url);
}

export async function request(name, params, signal) {
  const response = await fetch(url(name, params), { signal }).catch((error) => {
    throw signal?.aborted ? error : failure("the server has stopped", "Run dbinspect serve again.");
  });
  if (response.ok) return response;
  if (response.status !== 400) throw failure(await response.text(), "See the server's terminal.");
  const { error, fix } = await response.json();
  throw failure(error, fix);
}

export async function ask(name, params, signal) {
  return (await request(name, params, signal)).json();
}

function failure(cause, fix) {
  return Object.assign(new Error(cause), { fix });
}

/** An element with text or other elements in it. */
export function element(name, className, ...children) {
  const made = Object.assign(document.createElement(name), { className });
  made.append(...children);
  return made;
}

/** What stands in place of a view that has nothing to show. */
export function message(title, detail = "") {
  return element("div", "message", element("h2", "", title), element("p", "", detail));
}
