// Every matching rule as a dot. It is drawn only while its section is open.

import { namesOf, sides, valueOf } from "./result.js";
import { go, picking } from "./filters.js";
import { byId, element, percent, sentence } from "./words.js";

const MARGIN = { left: 46, right: 24, top: 10, bottom: 38 };
const REACH = 12; // pixels from the pointer

function extent(rows, of) {
  let [least, most] = [Infinity, -Infinity];
  for (const row of rows) [least, most] = [Math.min(least, of(row)), Math.max(most, of(row))];
  return least < most ? [least, most] : [least - 0.1, least + 0.1];
}

/** Draws those of some rows whose figures are above 0. */
export function showScatter(someRows) {
  if (!byId("scatter").open) return;
  const canvas = byId("scatter").querySelector("canvas");
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);

  const rows = someRows.filter((row) => valueOf("count", row) > 0);
  const [logSupport, logLift] = ["support", "lift"].map((key) => (row) => Math.log(valueOf(key, row)));
  const [[least, most], [leastLift, mostLift]] = [extent(rows, logSupport), extent(rows, logLift)];
  const across = (part) => MARGIN.left + part * (width - MARGIN.left - MARGIN.right);
  const up = (part) => MARGIN.top + (1 - part) * (height - MARGIN.top - MARGIN.bottom);
  const x = (row) => across((logSupport(row) - least) / (most - least));
  const y = (row) => up(valueOf("confidence", row));

  Object.assign(pen, { font: "12px sans-serif", textBaseline: "middle", textAlign: "center" });
  for (const part of [0, 0.25, 0.5, 0.75, 1]) {
    pen.fillStyle = "#e2e8ee";
    pen.fillRect(across(0), up(part), across(1) - across(0), 1);
    pen.fillStyle = "#566573";
    pen.fillText(percent(part), MARGIN.left / 2, up(part));
    pen.fillText(percent(Math.exp(least + part * (most - least))), across(part), up(0) + 14);
  }
  pen.fillText("Support, on a logarithmic scale", across(0.5), height - 7);
  const size = rows.length > 5000 ? 3 : 6;
  const shades = Array.from({ length: 8 }, (_, step) => `hsl(${200 + 10 * step} 65% ${72 - 7 * step}% / 0.75)`);
  const shadeOf = (row) => Math.round((7 * (logLift(row) - leastLift)) / (mostLift - leastLift));
  for (const [shade, own] of [...Map.groupBy(rows, shadeOf)].sort(([a], [b]) => a - b)) {
    pen.fillStyle = shades[shade];
    for (const row of own) pen.fillRect(x(row) - size / 2, y(row) - size / 2, size, size);
  }

  function nearest({ offsetX, offsetY }) {
    let [found, distance] = [null, REACH];
    for (const row of rows) {
      if (Math.abs(y(row) - offsetY) >= distance) continue;
      const own = Math.hypot(x(row) - offsetX, y(row) - offsetY);
      if (own < distance) [found, distance] = [row, own];
    }
    return found;
  }

  canvas.onpointermove = (event) => {
    const row = nearest(event);
    byId("pointed").replaceChildren(element("span", {}, row === null ? "" : sentence(row)));
  };
  canvas.onclick = (event) => {
    const row = nearest(event);
    if (row === null) return;
    go((edited) => sides.forEach((side) => namesOf(side, row).forEach((item) => picking(side.filter, item)(edited))));
  };
}
