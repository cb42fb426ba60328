// One record: the picture and its bytes, each pointing at the other.

import { address, ask, request, url } from "./api.js";
import { HexView } from "./hex.js";

const LOUPE_PIXELS = 11;

export async function open(root, params, signal, fail) {
  const [{ html }, value] = await Promise.all([
    ask("record", params, signal),
    request("value", params, signal).then((response) => response.arrayBuffer()),
  ]);
  root.innerHTML = html;
  for (const node of root.querySelectorAll("[data-source]")) {
    node.setAttribute("href", url(node.dataset.source, params));
  }
  root.querySelector("select")?.addEventListener("change", ({ target }) => {
    location.hash = address("record", { ...params, channel: target.value });
  });
  const fields = root.querySelector(".fields");
  const hex = new HexView(root.querySelector(".hex"), new Uint8Array(value), fields, signal);
  const surface = root.querySelector("[data-width]");
  if (!surface) return;
  const readout = root.querySelector(".readout");
  followPointer(surface, fail, async (x, y) => {
    const { values, bytes } = await ask("pixel", { ...params, x, y }, signal);
    const place = surface.dataset.height ? `x ${x}  y ${y}` : `element ${x}`;
    readout.value = [place, ...values.map((pair) => pair.join("\u00a0"))].join("  ·  ");
    readout.classList.add("read");
    hex.light(bytes, { reveal: true });
    if (surface.dataset.height) magnify(root.querySelector(".loupe canvas"), surface, x, y);
  });
}

/** Call `show(x, y)` for the pixel under the pointer: one call at a time, and the last for sure. */
function followPointer(surface, fail, show) {
  const { width, height = 1 } = surface.dataset;
  let wanted = null;
  let busy = false;
  async function catchUp() {
    busy = true;
    for (let shown = null; String(shown) !== String(wanted); ) await show(...(shown = wanted));
    busy = false;
  }
  surface.onpointermove = surface.onpointerdown = ({ clientX, clientY }) => {
    const box = surface.getBoundingClientRect();
    const cell = (share, count) => Math.max(0, Math.min(Math.floor(share * count), count - 1));
    const x = cell((clientX - box.left) / box.width, width);
    const y = cell((clientY - box.top) / box.height, height);
    const marker = surface.closest("svg").querySelector(".marker");
    for (const attribute of Object.entries({ x, y, width: 1 })) marker.setAttribute(...attribute);
    wanted = [x, y];
    if (!busy) catchUp().catch(fail);
  };
}

function magnify(canvas, surface, x, y) {
  canvas.width = canvas.height = LOUPE_PIXELS;
  const reach = (LOUPE_PIXELS - 1) / 2;
  canvas.getContext("2d").drawImage(surface.querySelector("image"), reach - x, reach - y);
}
