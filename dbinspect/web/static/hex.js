// A value's bytes in hex. Pointing at a field lights its bytes, and the other way round.

import { element } from "./api.js";
import { Scroller } from "./scroller.js";

const ROW_HEIGHT = 22;
const WIDE_ENOUGH_FOR_16 = 480;

export class HexView {
  #lit = [];
  #perRow = 16;

  constructor(viewport, bytes, table, signal) {
    this.bytes = bytes;
    // Inner fields follow the one that holds them, so the last match is the most exact.
    this.fields = [...table.querySelectorAll("[data-start]")].map((row) => {
      const { start, stop, hue } = row.dataset;
      return { row, hue, start: Number(start), stop: Number(stop) };
    });
    this.scroller = new Scroller(viewport, (first, last) => this.#draw(first, last));
    const resizes = new ResizeObserver(() => {
      this.#perRow = viewport.clientWidth < WIDE_ENOUGH_FOR_16 ? 8 : 16;
      this.scroller.resize(Math.ceil(bytes.length / this.#perRow), ROW_HEIGHT);
    });
    resizes.observe(viewport);
    signal.addEventListener("abort", () => resizes.disconnect());

    for (const field of this.fields) {
      field.row.onpointerenter = field.row.onfocus = () => {
        this.light([[field.start, field.stop]], { reveal: true });
      };
    }
    viewport.onpointerover = ({ target }) => {
      const field = this.#fieldAt(Number(target.dataset.offset));
      if (!field) return;
      this.light([[field.start, field.stop]]);
      const { offsetTop, offsetHeight } = field.row;
      const lowest = offsetTop + offsetHeight - table.clientHeight;
      table.scrollTop = Math.min(offsetTop, Math.max(table.scrollTop, lowest));
    };
  }

  /** Light `[start, stop]` ranges of bytes, and the field in which the first one lies. */
  light(ranges, { reveal = false } = {}) {
    this.#lit = ranges;
    const [start, stop] = ranges[0] ?? [];
    const holder = this.#fieldAt(start, stop);
    for (const field of this.fields) field.row.classList.toggle("lit", field === holder);
    if (reveal && ranges.length) this.scroller.reveal(Math.floor(start / this.#perRow));
    for (const cell of this.scroller.content.querySelectorAll("[data-offset]")) this.#paint(cell);
  }

  #fieldAt(start, stop = start + 1) {
    return this.fields.findLast((field) => field.start <= start && stop <= field.stop);
  }

  #paint(cell) {
    const offset = Number(cell.dataset.offset);
    const lit = this.#lit.some(([start, stop]) => start <= offset && offset < stop);
    cell.classList.toggle("lit", lit);
  }

  #draw(first, last) {
    const rows = Array.from({ length: last - first }, (_, row) => this.#row(first + row));
    this.scroller.content.replaceChildren(...rows);
  }

  #row(number) {
    const start = number * this.#perRow;
    const cells = Array.from(this.bytes.subarray(start, start + this.#perRow), (byte, column) => {
      const cell = element("span", byte ? "" : "zero", byte.toString(16).padStart(2, "0"));
      cell.dataset.offset = start + column;
      cell.dataset.hue = this.#fieldAt(start + column)?.hue ?? "";
      this.#paint(cell);
      return cell;
    });
    return element("div", "", element("i", "", start), ...cells);
  }
}
