// The two Plotly charts: a scatter of every matching row, and a graph of the first few.

const style = getComputedStyle(document.body);
const [INK, MUTED, LINE, ACCENT] = ["ink", "muted", "line", "accent"].map((name) => style.getPropertyValue(`--${name}`));
const FONT_SIZE = 12;
const CHART_HEIGHT = 440;
const GRAPH_ROWS = 12;
const GRAPH_ITEMS_PER_SIDE = 14;

// The scale spans all rows, so that a colour keeps its meaning while the reader filters.
const LIFT_COLOURS = ["#f2c25b", "#ec8a4b", "#cf4a5f", "#8a2b78", "#38206b"];
const [LEAST_LIFT, GREATEST_LIFT] = extent(rows, "lift");

const AXES = isRules ? { x: "support", y: "confidence" } : { x: "length", y: "support" };

/** Plotly reads tags and entities in any text that it is given. */
const inert = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `${FONT_SIZE}px ${style.fontFamily}`;
const textWidth = (text) => ruler.measureText(text).width;

/** Plotly does not wrap text, so break it into lines of at most `width` pixels and return them as its markup. */
function wrapped(text, width, maxLines) {
  const lines = [];
  let line = "";
  for (const character of text) {
    line += character;
    if (textWidth(line.trimEnd()) <= width) continue;
    if (lines.length === maxLines - 1) {
      line = `${[...line].slice(0, -2).join("")}…`;
      break;
    }
    const end = line.lastIndexOf(" ") + 1 || line.length - character.length;
    lines.push(line.slice(0, end).trimEnd());
    line = line.slice(end);
  }
  return [...lines, line].map(inert).join("<br>");
}

// Measuring text is too slow to repeat for every row on every keystroke.
for (const item of items) item.hoverName = wrapped(item.name, 260, 4);

function hoverText(row) {
  const listed = sides.map(({ key, title }) => [`<b>${title}</b>`, ...row[key].map((item) => item.hoverName)]);
  const figures = measures
    .filter(({ key, barred }) => barred || key === "count")
    .map(({ key, title }) => `${title}: <b>${written(row, key)}</b>`);
  return [...listed.flat(), "", ...figures].join("<br>");
}

function rowDots(someRows, marker) {
  const colours = isRules && {
    color: someRows.map((row) => Math.min(row.lift ?? LEAST_LIFT, GREATEST_LIFT)),
    colorscale: LIFT_COLOURS.map((colour, step) => [step / (LIFT_COLOURS.length - 1), colour]),
    cmin: LEAST_LIFT,
    cmax: GREATEST_LIFT,
  };
  return {
    type: "scatter",
    mode: "markers",
    hoverinfo: "text",
    hovertext: someRows.map((row) => (row.hoverText ??= hoverText(row))),
    marker: { color: ACCENT, ...colours, ...marker },
  };
}

function plot(chart, traces, layout) {
  const font = { family: style.fontFamily, size: FONT_SIZE, color: INK };
  const common = {
    width: chart.clientWidth,
    font,
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", bordercolor: MUTED, font, align: "left" },
  };
  // The buttons are listed, because Plotly's default ones include an upload to its cloud.
  const config = { displaylogo: false, modeBarButtons: [["toImage"]], showTips: false, doubleClick: false };
  Plotly.react(chart, traces, { ...common, ...layout }, config);
}

function scatterAxis(someRows, key) {
  const [least, greatest] = extent(someRows, key);
  const axis = { gridcolor: LINE, zeroline: false, automargin: true, tickfont: { color: MUTED } };
  const titled = (text) => ({ ...axis, title: { text, standoff: 10 } });
  if (key === "length") {
    const dtick = Math.ceil((greatest - least + 1) / 12);
    return { ...titled("Number of items"), dtick, showgrid: false, range: [least - 0.5, greatest + 0.5] };
  }
  // Most supports crowd just above the threshold, with a few far above it.
  return key === "support" && least > 0 && greatest / least > 8
    ? { ...titled("Support (log scale)"), type: "log", dtick: "D2", tickformat: ".3~p" }
    : { ...titled(capitalised(key)), type: "linear", tickformat: ".4~p", nticks: 7 };
}

/** Where a row's dot lies. Itemsets of one length are spread sideways, evenly and the same way each time. */
function place(row) {
  const spread = isRules ? 0 : (((row.rank * 0.618034 + 0.5) % 1) - 0.5) * 0.6;
  return { x: row[AXES.x] === null ? null : row[AXES.x] + spread, y: row[AXES.y] };
}

function drawScatter(chart, matching, height) {
  // Later dots cover earlier ones, so the best rows go last.
  const drawn = [...matching].sort((a, b) => b.rank - a.rank);
  const places = drawn.map(place);
  const dots = rowDots(drawn, {
    size: drawn.length > 1000 ? 6 : drawn.length > 100 ? 8 : 11,
    opacity: 0.8,
    showscale: isRules,
    colorbar: { title: { text: "Lift" }, thickness: 10, len: 0.9, outlinewidth: 0, xpad: 4 },
  });
  plot(chart, [{ ...dots, x: places.map(({ x }) => x), y: places.map(({ y }) => y), selectedpoints: null }], {
    height,
    margin: { l: 50, r: 10, t: 14, b: 44 },
    xaxis: scatterAxis(drawn, AXES.x),
    yaxis: scatterAxis(drawn, AXES.y),
    // On a touch screen a drag has to scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "select",
    selections: [],
  });
}

const itemsOn = (someRows, key) => [...new Set(someRows.flatMap((row) => row[key]))];

/** The first rows that fit legibly. Single items join nothing, so they are drawn only if there is nothing else. */
function graphRows(matching) {
  const joined = matching.filter((row) => row.items.length > 1);
  const chosen = (joined.length ? joined : matching).slice(0, GRAPH_ROWS);
  const crowded = () => sides.some(({ key }) => itemsOn(chosen, key).length > GRAPH_ITEMS_PER_SIDE);
  while (chosen.length > 3 && crowded()) chosen.pop();
  return chosen;
}

/**
 * Give each node a level between 0 and 1: the rows in one column, and each side's items in another.
 * Rows that share items are kept together; then each node moves to the mean level of its neighbours,
 * which untangles the edges (the barycentre heuristic). Itemsets stay in order, as they read as a ranking.
 */
function graphLevels(chosen) {
  const spaced = (nodes) => new Map(nodes.map((node, index) => [node, (index + 0.5) / nodes.length]));
  const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
  const byNeighbours = (nodes, levels) => spaced([...nodes].sort((a, b) => mean(levels(a)) - mean(levels(b))));

  const grouped = new Set();
  const visit = (row) => {
    if (grouped.has(row)) return;
    grouped.add(row);
    chosen.filter((other) => other.items.some((item) => row.items.includes(item))).forEach(visit);
  };
  chosen.forEach(visit);

  let rowLevels = spaced(isRules ? [...grouped] : chosen);
  let itemLevels;
  for (let sweep = 0; sweep < 6; sweep++) {
    itemLevels = sides.map(({ key }) =>
      byNeighbours(itemsOn(chosen, key), (item) =>
        chosen.filter((row) => row[key].includes(item)).map((row) => rowLevels.get(row)),
      ),
    );
    if (!isRules) break;
    rowLevels = byNeighbours(grouped, (row) =>
      sides.flatMap(({ key }, side) => row[key].map((item) => itemLevels[side].get(item))),
    );
  }
  return { rowLevels, itemLevels };
}

/** An S-shaped edge, ended by the gap that parts it from the next edge in its trace. */
function curve([x0, y0], [x1, y1]) {
  const steps = Array.from({ length: 21 }, (_, step) => step / 20);
  return [...steps.map((t) => [x0 + (x1 - x0) * t, y0 + (y1 - y0) * t * t * (3 - 2 * t)]), [null, null]];
}

const coordinates = (points) => ({ x: points.map(([x]) => x), y: points.map(([, y]) => y) });

/** Draw rows between columns of their items, where no two labels can overlap. Coordinates are pixels. */
function drawGraph(chart, chosen) {
  const { rowLevels, itemLevels } = graphLevels(chosen);
  const width = chart.clientWidth;
  const [top, gap] = [26, 10];
  const labelLines = width < 500 ? 3 : 2;
  const tallest = Math.max(...itemLevels.map((levels) => levels.size));
  const height = Math.max(CHART_HEIGHT, top + tallest * (labelLines * 20 - 4));
  const y = (level) => top + level * (height - top);

  const labelWidths = itemLevels.map((levels) => {
    const widest = Math.max(40, ...[...levels.keys()].map((item) => textWidth(item.name)));
    return Math.min(widest + 1, width * (isRules ? 0.31 : 0.45));
  });
  const left = labelWidths[0] + gap + 4;
  const right = width - (isRules ? labelWidths[1] + gap + 4 : 80);
  const rowX = isRules ? (left + right) / 2 : right;
  const rowPoint = (row) => [rowX, y(rowLevels.get(row))];
  const label = (text, [x, y], more) => ({ text, x, y, showarrow: false, borderpad: 0, ...more });
  const heading = (text, x, more) => label(`<b>${text}</b>`, [x, 10], { font: { color: MUTED }, ...more });

  const traces = [];
  const annotations = [heading(capitalised(data.kind), rowX)];
  sides.forEach(({ key, title }, side) => {
    const x = side ? right : left;
    const anchor = side ? "left" : "right";
    const beside = { xanchor: anchor, align: anchor, xshift: side ? gap : -gap };
    const shown = [...itemLevels[side].keys()];
    const itemPoint = (item) => [x, y(itemLevels[side].get(item))];
    traces.push(
      ...chosen.map((row) => ({
        ...coordinates(row[key].flatMap((item) => curve(itemPoint(item), rowPoint(row)))),
        uid: `-row${row.rank}-${key}`,
        mode: "lines",
        hoverinfo: "skip",
        line: { color: side ? "#e6c08c" : "#a5c4d9", width: 1.4 },
      })),
      {
        ...coordinates(shown.map(itemPoint)),
        mode: "markers",
        hoverinfo: "text",
        hovertext: shown.map((item) => item.hoverName),
        customdata: shown.map((item) => chosen.filter((row) => row[key].includes(item)).map((row) => row.rank)),
        marker: side ? { symbol: "triangle-right", size: 11, color: "#b9772a" } : { size: 7, color: MUTED },
      },
    );
    annotations.push(
      heading(title, x, beside),
      ...shown.map((item) =>
        label(wrapped(item.name, labelWidths[side], labelLines), itemPoint(item), {
          ...beside,
          captureevents: true,
          name: String(items.indexOf(item)),
        }),
      ),
    );
  });

  const greatestSupport = extent(chosen, "support")[1] || 1;
  const size = chosen.map((row) => Math.max(8, 24 * Math.sqrt(row.support / greatestSupport)));
  const dots = rowDots(chosen, { size, opacity: 1, line: { color: "#fff", width: 1.5 } });
  traces.push({ ...dots, ...coordinates(chosen.map(rowPoint)), customdata: chosen.map((row) => [row.rank]) });
  if (!isRules) {
    annotations.push(...chosen.map((row) => label(written(row, "support"), rowPoint(row), { xanchor: "left", xshift: 16 })));
  }

  const hidden = { visible: false, fixedrange: true };
  plot(chart, traces, {
    height,
    annotations,
    margin: { l: 0, r: 0, t: 0, b: 0 },
    xaxis: { ...hidden, range: [0, width] },
    yaxis: { ...hidden, range: [height, 0] },
    dragmode: false,
  });
  return height;
}

/** Plotly puts a trace's uid in its class, so edges can be picked out without a redraw, which would end the hover. */
function highlightEdges(chart, ranks) {
  for (const edges of chart.querySelectorAll('[class*="trace-row"]')) {
    edges.classList.toggle("highlighted", ranks.some((rank) => edges.matches(`[class*="trace-row${rank}-"]`)));
  }
}
