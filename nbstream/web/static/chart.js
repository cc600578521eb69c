// The frame that every chart shares: shares up the side, and a caption at each end of the bottom.

import { svg } from "./dom.js";

const HEIGHT = 250, LEFT = 40, RIGHT = 8, TOP = 10, BOTTOM = 26;

/** `x` and `y` place values, `valueAt` reads a pointer's place back, and `draw` fills the box. */
export function frame(box, [first, last], floor = 0) {
  const width = box.clientWidth, across = width - LEFT - RIGHT, grid = [];
  const x = (value) => LEFT + (last > first ? (value - first) / (last - first) : 0.5) * across;
  const y = (share) => TOP + ((1 - share) / (1 - floor)) * (HEIGHT - TOP - BOTTOM);
  const level = (share, kind) => svg("line", { class: kind, x1: LEFT, x2: width - RIGHT, y1: y(share), y2: y(share) });
  for (let tenths = 10; tenths >= 10 * floor - 0.01; tenths -= floor < 0.4 ? 2 : 1) {
    grid.push(level(tenths / 10, "grid"), svg("text", { x: LEFT - 7, y: y(tenths / 10) + 4, "text-anchor": "end" }, `${10 * tenths}%`));
  }
  const draw = (description, [start, end], ...marks) => svg(
    "svg", { width, height: HEIGHT, role: "img", "aria-label": description }, grid, marks.flat(2),
    svg("text", { x: LEFT, y: HEIGHT - 6 }, start), svg("text", { x: width - RIGHT, y: HEIGHT - 6, "text-anchor": "end" }, end),
  );
  const valueAt = (event) => first + ((event.clientX - box.getBoundingClientRect().left - LEFT) / across) * (last - first);
  return { x, y, level, valueAt, draw };
}

/** The tenth below the lowest of some shares. */
export const floorOf = (shares) => Math.max(0, Math.floor(10 * Math.min(...shares) - 0.2) / 10);

export function when(milliseconds) {
  const time = new Date(milliseconds), today = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], { timeStyle: "short", ...(!today && { dateStyle: "short" }) });
}
