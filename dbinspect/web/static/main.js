// The frame: which view is on show, the scan's progress, the theme and the keys.

import { address, ask, here, message } from "./api.js";
import * as grid from "./grid.js";

// A view's `open(root, params, signal, fail)` draws it, and may return a function that is told
// of the scan's state as it changes. The signal ends the view.
const VIEWS = {
  records: async () => grid,
  record: () => import("./record.js"),
  overview: () => import("./overview.js"),
};
const POLL_MS = 250;

const byId = (id) => document.getElementById(id);
let current = new AbortController();

async function show() {
  current.abort();
  const { signal } = (current = new AbortController());
  const { view, params } = here();
  const fail = (error) => {
    if (signal.aborted) return;
    byId("view").replaceChildren(message(error.message, error.fix));
    current.abort();
  };
  showFrame(view, params);
  try {
    if (!Object.hasOwn(VIEWS, view)) throw new Error("there is no such view");
    const { open } = await VIEWS[view]();
    signal.throwIfAborted();
    await followScan(params.store, await open(byId("view"), params, signal, fail), signal);
  } catch (error) {
    fail(error);
  }
}

function showFrame(view, { store }) {
  byId("store").value = store ?? "0";
  document.title = `${byId("store").selectedOptions[0]?.text ?? ""} · dbinspect`;
  for (const [tab, key] of [["records", "g"], ["overview", "o"]]) {
    const link = Object.assign(byId(`to-${tab}`), { href: address(tab, { store }) });
    link.ariaCurrent = tab.startsWith(view) ? "page" : null;
    link.dataset.key = key;
  }
}

async function followScan(store, update, signal) {
  for (let revision = null; ; await new Promise((wake) => setTimeout(wake, POLL_MS))) {
    const state = await ask("state", { store }, signal);
    showScan(state);
    if (state.revision !== revision || state.finished) await update?.(state);
    if (state.finished) return;
    revision = state.revision;
  }
}

function showScan({ finished, share, error, damaged, severities }) {
  Object.assign(byId("progress"), { hidden: finished, value: share });
  const trouble = error ? "Scan failed" : damaged ? "Damaged store" : "";
  const textContent = trouble || (finished ? "" : `Scanning ${Math.floor(share * 100)}%`);
  Object.assign(byId("status"), { textContent, title: error ?? "", className: trouble && "error" });
  Object.assign(byId("badge"), {
    hidden: !severities.length,
    textContent: severities.length,
    className: severities[0],
    title: "Findings",
  });
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = dataset.theme = dark ? "light" : "dark";
}

/** A key presses whichever control names it in `data-key`. */
function pressControl(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (event.target.matches("input, select") || byId("keys").matches(":popover-open")) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.select();
  else control.click();
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
byId("theme").addEventListener("click", toggleTheme);
byId("store").addEventListener("change", ({ target }) => {
  location.hash = address(here().view === "overview" ? "overview" : "records", {
    store: target.value,
  });
  target.blur();
});
addEventListener("keydown", pressControl);
addEventListener("hashchange", show);
show();
