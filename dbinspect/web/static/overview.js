// The overview. The server draws it, as it does the report; it is fetched anew as the scan goes.

import { ask, element, message } from "./api.js";

export function open(root, { store }, signal) {
  const sheet = element("div", "sheet");
  root.replaceChildren(element("div", "scrolling", sheet));
  root.firstChild.tabIndex = -1;
  root.firstChild.focus();
  return async ({ error }) => {
    const { html } = await ask("overview", { store }, signal);
    sheet.innerHTML = html ?? "";
    if (error) sheet.prepend(message("the scan stopped", error));
    else if (!html) sheet.append(message("scanning", "The figures appear as records are read."));
  };
}
