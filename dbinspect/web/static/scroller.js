// A scrolling list of any number of equal rows, of which only those near the screen exist.
//
// Browsers cap an element's height, so the scrollbar's track may be shorter than the list.
// Small moves then go pixel for pixel, a drag of the thumb goes in proportion, and once
// scrolling rests the thumb is put back where it belongs.

import { element } from "./api.js";

const TALLEST_TRACK = 4_000_000;
const ENDS = 100_000; // at each end, track and list agree pixel for pixel
const LONGEST_SMALL_MOVE = 2_500;
const REST_MS = 200;

export class Scroller {
  top = 0; // how far down the list the screen starts
  #rows = 0;
  #rowHeight = 1;
  #trackTop = 0;
  #resting;

  /** `draw(first, last)` fills `content` with those rows, `last` not included. */
  constructor(viewport, draw) {
    this.viewport = viewport;
    this.draw = draw;
    this.content = element("div", "rows");
    this.track = element("div", "track", this.content);
    viewport.replaceChildren(this.track);
    viewport.addEventListener("scroll", () => this.#scrolled(), { passive: true });
  }

  resize(rows, rowHeight, top = this.top) {
    this.#rows = rows;
    this.#rowHeight = rowHeight;
    this.track.style.height = `${Math.min(rows * rowHeight, TALLEST_TRACK)}px`;
    this.scrollTo(top);
  }

  scrollTo(top) {
    const { list, track } = this.#ranges();
    this.top = Math.max(0, Math.min(top, list));
    this.viewport.scrollTop = rescale(this.top, list, track);
    this.#trackTop = this.viewport.scrollTop;
    this.redraw();
  }

  /** Scroll no further than it takes to show a row. */
  reveal(row) {
    const start = row * this.#rowHeight;
    const lowest = start + this.#rowHeight - this.viewport.clientHeight;
    this.scrollTo(Math.min(start, Math.max(this.top, lowest)));
  }

  redraw() {
    const screen = this.viewport.clientHeight;
    const first = Math.max(0, Math.floor((this.top - screen / 2) / this.#rowHeight));
    const last = Math.min(this.#rows, Math.ceil((this.top + 1.5 * screen) / this.#rowHeight));
    this.content.style.top = `${Math.round(this.#trackTop - this.top + first * this.#rowHeight)}px`;
    this.draw(first, last);
  }

  #scrolled() {
    const { list, track } = this.#ranges();
    const now = this.viewport.scrollTop;
    const moved = now - this.#trackTop;
    if (!moved) return;
    const small = list > track && Math.abs(moved) < LONGEST_SMALL_MOVE && now > 0 && now < track;
    this.top = small ? this.top + moved : rescale(now, track, list);
    this.#trackTop = now;
    this.redraw();
    clearTimeout(this.#resting);
    if (small) this.#resting = setTimeout(() => this.scrollTo(this.top), REST_MS);
  }

  /** How far the list and the track can each be scrolled. */
  #ranges() {
    const height = this.#rows * this.#rowHeight;
    const range = (length) => Math.max(0, length - this.viewport.clientHeight);
    return { list: range(height), track: range(Math.min(height, TALLEST_TRACK)) };
  }
}

function rescale(offset, from, to) {
  if (from === to || offset <= ENDS) return offset;
  if (offset >= from - ENDS) return to - (from - offset);
  return ENDS + ((offset - ENDS) * (to - 2 * ENDS)) / (from - 2 * ENDS);
}

/** Make `wanted` the children of `parent`, leaving in place those that are there already. */
export function reconcile(parent, wanted) {
  const kept = new Set(wanted);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  wanted.forEach((child, at) => {
    if (parent.children[at] !== child) parent.insertBefore(child, parent.children[at] ?? null);
  });
}
