// The grid of thumbnails, with its filters and its jump box.

import { address, ask, element, message } from "./api.js";
import { reconcile, Scroller } from "./scroller.js";

const PAGES_AROUND = 2; // kept on each side of those on screen
const MOST_REQUESTS = 2;
const CAPTION_HEIGHT = 44;
const ADDRESS_MS = 200;

export async function open(root, { at, ...filters }, signal, fail) {
  root.replaceChildren(document.getElementById("records").content.cloneNode(true));
  const selects = [...root.querySelectorAll("select")];
  for (const select of selects) {
    offer(select, [], filters[select.name]);
    select.onchange = () => {
      location.hash = address("records", { ...filters, [select.name]: select.value });
    };
  }
  const grid = new Grid(root.querySelector("#grid"), filters, signal, fail);
  await grid.start(at === undefined ? null : Math.max(0, Math.floor(Number(at)) || 0));
  wireJump(root.querySelector("#jump"), grid, fail);
  return async ({ choices, revision }) => {
    for (const select of selects) offer(select, choices[select.name], filters[select.name]);
    if (revision) await grid.recount();
  };
}

/** Fill a filter with `[value, name, count]` choices. One in use waits, or it would close. */
function offer(select, choices, chosen = "") {
  if (select === document.activeElement) {
    select.onblur = () => offer(select, choices, chosen);
    return;
  }
  const options = choices.map(([value, name, count]) => {
    return new Option(`${name} (${count.toLocaleString("en")})`, value);
  });
  if (chosen && !choices.some(([value]) => value === chosen)) options.push(new Option(chosen));
  select.replaceChildren(select.options[0], ...options);
  select.value = chosen;
  select.disabled = !options.length;
  select.classList.toggle("chosen", chosen !== "");
}

function wireJump(input, grid, fail) {
  async function jump() {
    const { row, missing } = await ask("locate", { ...grid.filters, to: input.value.trim() });
    input.setCustomValidity(missing ?? "");
    if (input.reportValidity()) await grid.jumpTo(row);
  }
  input.oninput = () => input.setCustomValidity("");
  input.onkeydown = ({ key }) => {
    if (key === "Escape") input.blur();
    if (key === "Enter" && input.value.trim()) jump().catch(fail);
  };
}

class Grid {
  #pages = new Map(); // page number → its cards
  #pageSize = 1; // the server's choice
  #loading = new Set();
  #total = 0;
  #growing = false; // whether the total may yet rise
  #complete = false; // whether the scan had ended when it was told
  #awaited = null; // a card that was asked for before the scan had found it
  #shape = null;
  #columns = 1;
  #rowHeight = 1;
  #cursor = null; // the card that the keys move from
  #wantsFocus = false;
  #addressing;

  constructor(viewport, filters, signal, fail) {
    Object.assign(this, { viewport, filters, signal, fail });
    this.scroller = new Scroller(viewport, (first, last) => this.#draw(first, last));
  }

  async start(at) {
    await (at === null ? this.#load(0).then(() => this.#layOut(0)) : this.jumpTo(at));
    const resizes = new ResizeObserver(() => this.#layOut());
    resizes.observe(this.viewport);
    this.signal.addEventListener("abort", () => resizes.disconnect());
    document.addEventListener("keydown", (event) => this.#press(event), { signal: this.signal });
    this.viewport.addEventListener("scroll", () => this.#keepAddress(), { passive: true });
  }

  async jumpTo(row) {
    await this.#load(row);
    this.#layOut(row);
    this.#moveCursor(row);
    this.#awaited = this.#growing && row >= this.#total ? row : null;
  }

  /** The scan has moved on: there may be more matches, and in the end class names. */
  async recount() {
    if (this.#awaited !== null) await this.jumpTo(this.#awaited);
    if (this.#complete) return;
    await this.#load(this.#firstOnScreen);
    const stale = this.#complete ? [...this.#pages.keys()] : [];
    await Promise.all(stale.map((page) => this.#load(page * this.#pageSize)));
    this.#layOut();
  }

  get #firstOnScreen() {
    return Math.round(this.scroller.top / this.#rowHeight) * this.#columns;
  }

  #pageOf(at) {
    return Math.floor(at / this.#pageSize);
  }

  /** Fetch the page that holds a card. */
  async #load(at) {
    const pending = this.#pageOf(at);
    this.#loading.add(pending);
    const answer = await ask("cards", { ...this.filters, row: at }, this.signal);
    const { cards, size, shape, total, growing, complete } = answer;
    this.#loading.delete(pending);
    this.#pageSize = size;
    const page = this.#pageOf(at);
    const parsed = Object.assign(document.createElement("template"), { innerHTML: cards.join("") });
    const before = this.#pages.get(page) ?? [];
    const keep = (card, index) => (before[index]?.isEqualNode(card) ? before[index] : card);
    this.#pages.set(page, [...parsed.content.children].map(keep));
    if (this.#complete) return;
    this.#total = total;
    this.#growing = growing;
    this.#complete = complete;
    this.#shape = shape;
  }

  /** Fit the columns to the window. `first`, or what was at the top, comes to the top. */
  #layOut(first) {
    const before = { columns: this.#columns, row: this.scroller.top / this.#rowHeight };
    const { width, aspect } = tileFor(this.#shape);
    const room = this.scroller.track.clientWidth;
    this.#columns = Math.max(1, Math.round(room / width));
    this.#rowHeight = Math.round((room / this.#columns) * aspect) + CAPTION_HEIGHT;
    const { style } = this.scroller.content;
    style.setProperty("--columns", this.#columns);
    style.setProperty("--row-height", `${this.#rowHeight}px`);
    const row = first === undefined
      ? (before.row * before.columns) / this.#columns
      : Math.floor(first / this.#columns);
    const rows = Math.ceil(this.#total / this.#columns);
    this.scroller.resize(rows, this.#rowHeight, row * this.#rowHeight);
    this.#showTotal();
  }

  #showTotal() {
    const total = this.#total;
    const filtered = ["label", "shape", "finding"].some((name) => name in this.filters);
    const soFar = this.#growing ? " so far" : "";
    const text = `${total.toLocaleString("en")} record${total === 1 ? "" : "s"}${soFar}`;
    document.getElementById("total").value = text;
    this.viewport.querySelector(".message")?.remove();
    if (total) return;
    const words = !filtered ? ["this store has no records", "The overview says what that means."]
      : !this.#growing ? ["no record matches", "Loosen a filter to see more."]
      : ["nothing so far", "Matches appear as the scan finds them."];
    this.viewport.append(message(...words));
  }

  #card(at) {
    return this.#pages.get(this.#pageOf(at))?.[at % this.#pageSize];
  }

  #draw(firstRow, lastRow) {
    const first = firstRow * this.#columns;
    const count = Math.min(lastRow * this.#columns, this.#total) - first;
    const missing = new Set();
    const cards = Array.from({ length: count }, (_, offset) => {
      const card = this.#card(first + offset);
      if (!card) missing.add(this.#pageOf(first + offset));
      return card ?? element("span", "card", element("span", "tile"));
    });
    reconcile(this.scroller.content, cards);
    const focused = this.#wantsFocus && this.#card(this.#cursor);
    if (focused?.isConnected) {
      focused.focus({ preventScroll: true, focusVisible: true });
      this.#wantsFocus = false;
    }
    this.#fetch(missing);
    for (const page of this.#pages.keys()) {
      const beyond = Math.max(this.#pageOf(first) - page, page - this.#pageOf(first + count));
      if (beyond > PAGES_AROUND) this.#pages.delete(page);
    }
  }

  /** Only a few requests run at once, so pages that are scrolled past are never asked for. */
  #fetch(pages) {
    const distance = (page) => Math.abs(page - 0.4 - this.#pageOf(this.#firstOnScreen));
    for (const page of [...pages].sort((a, b) => distance(a) - distance(b))) {
      if (this.#loading.has(page) || this.#loading.size >= MOST_REQUESTS) continue;
      this.#load(page * this.#pageSize).then(() => this.#layOut(), this.fail);
    }
  }

  #press(event) {
    if (event.target.matches("input, select") || event.altKey || event.metaKey) return;
    const screenful = Math.max(1, Math.floor(this.viewport.clientHeight / this.#rowHeight));
    const step = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -this.#columns,
      ArrowDown: this.#columns,
      PageUp: -screenful * this.#columns,
      PageDown: screenful * this.#columns,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (!step || !this.#total) return;
    event.preventDefault();
    const placed = this.#wantsFocus || this.#card(this.#cursor ?? -1)?.isConnected;
    if (placed) this.#moveCursor(this.#cursor + step);
    else this.#moveCursor(this.#firstOnScreen + (event.key.startsWith("Arrow") ? 0 : step));
  }

  #moveCursor(to) {
    this.#cursor = Math.max(0, Math.min(to, this.#total - 1));
    this.#wantsFocus = true;
    this.scroller.reveal(Math.floor(this.#cursor / this.#columns));
    this.#keepAddress();
  }

  #keepAddress() {
    clearTimeout(this.#addressing);
    this.#addressing = setTimeout(() => {
      if (this.signal.aborted) return;
      const focused = this.#card(this.#cursor ?? -1) === document.activeElement;
      const at = (focused ? this.#cursor : this.#firstOnScreen) || null;
      history.replaceState(null, "", address("records", { ...this.filters, at }));
    }, ADDRESS_MS);
  }
}

/** The width, and the height as a share of it, that suit records of a shape. */
function tileFor(shape) {
  if (!shape || shape.filter((size) => size > 1).length < 2) return { width: 170, aspect: 0.65 };
  const [, height, width] = shape;
  if (width > 2 * height) return { width: 200, aspect: 0.45 };
  return { width: Math.max(height, width) > 64 ? 175 : 108, aspect: 1 };
}
