// The reader's filters and sort order, and everything that follows them. Data enters the DOM only as text nodes.

const TABLE_ROWS = 20;

const byId = (id) => document.getElementById(id);
const form = byId("filters");
const [scatter, graph] = [byId("scatter"), byId("graph")];

const view = {
  // Filters that came from a click or a drag, by the item or chart they came from.
  pins: new Map(),
  // No column means the result's own order.
  column: null,
  descending: true,
  firstRow: 0,
  matching: rows,
};

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const definition = (term, text) => element("div", {}, element("dt", {}, term), element("dd", {}, text));

/** Every word must occur in some item, and no word that starts with a minus may. */
function wordTest(key, query) {
  const words = query.toLowerCase().match(/\S+/g) ?? [];
  const holds = (row, word) => row[key].some((item) => item.searchText.includes(word));
  return (row) => words.every((word) => (/^-./.test(word) ? !holds(row, word.slice(1)) : holds(row, word)));
}

function fieldTest({ name, value, type }) {
  if (type === "search") return wordTest(name === "search" ? "items" : name, value);
  if (name === "minlen") return (row) => row.items.length >= Number(value);
  if (name === "maxlen") return (row) => row.items.length <= Number(value);
  // Rounding undoes the error of the division, so that a row at exactly 1.1% passes 1.1.
  const least = isShare(name) ? Number((value / 100).toPrecision(15)) : Number(value);
  return (row) => row[name] !== null && row[name] >= least;
}

const collator = new Intl.Collator("en", { numeric: true });

function compareRows(a, b) {
  const { key } = view.column;
  // An undefined measure sorts last in both directions.
  if (a[key] === null || b[key] === null) return (a[key] === null) - (b[key] === null);
  const order = sides.includes(view.column)
    ? collator.compare(names(a[key]), names(b[key]))
    : (a[key] > b[key]) - (a[key] < b[key]);
  return view.descending ? -order : order;
}

function pin(source, text, test) {
  view.pins.set(source, { text, test });
  update();
}

const pinItem = (item) => pin(item, item.name, (row) => row.items.includes(item));

function pinBox(selection) {
  if (!selection?.range) return;
  const boxed = new Set(view.matching.filter((row) => isInside(place(row), selection.range)));
  // Plotly is still handling the drag, and must finish before its chart is redrawn.
  setTimeout(() => pin(scatter, "Box on the chart", (row) => boxed.has(row)));
}

function isInside(point, box) {
  return ["x", "y"].every((axis) => point[axis] >= Math.min(...box[axis]) && point[axis] <= Math.max(...box[axis]));
}

function sortBy(column) {
  view.descending = view.column === column ? !view.descending : measures.includes(column);
  view.column = column;
  update();
}

function itemButton(item) {
  const parts = item.label ? [item.label, " ", element("small", {}, item.code)] : [item.code];
  return element("button", { type: "button", className: "item", onclick: () => pinItem(item) }, ...parts);
}

function cell(row, column) {
  const { key, title, barred, greatest } = column;
  const node = sides.includes(column)
    ? element("td", { className: `side ${key}` }, ...row[key].map(itemButton))
    : element("td", { className: barred ? "barred" : "", title: row[key] ?? "undefined" }, written(row, key));
  node.dataset.title = title;
  if (barred) node.style.setProperty("--share", Math.min(1, row[key] / greatest || 0));
  return node;
}

const columns = [...sides, ...measures];

function showTable(firstRow) {
  view.firstRow = firstRow;
  const shown = view.matching.slice(firstRow, firstRow + TABLE_ROWS);
  const end = firstRow + shown.length;
  byId("rows").replaceChildren(...shown.map((row) => element("tr", {}, ...columns.map((column) => cell(row, column)))));
  byId("range").textContent = `${whole(firstRow + 1)}–${whole(end)} of ${whole(view.matching.length)}`;
  byId("previous").disabled = firstRow === 0;
  byId("next").disabled = end === view.matching.length;
  const direction = view.descending ? "descending" : "ascending";
  for (const column of columns) column.heading.ariaSort = column === view.column ? direction : null;
}

/** One row as a sentence, for a reader who has not met the measures before. */
function reading(row) {
  const bold = (text) => element("strong", {}, element("bdi", {}, text));
  if (!isRules) {
    return [bold(written(row, "support")), ` of baskets (${written(row, "count")}) hold `, bold(names(row.items)), "."];
  }
  return [
    ...["Of the baskets with ", bold(names(row.antecedent)), ", ", bold(written(row, "confidence"))],
    ...[" also hold ", bold(names(row.consequent)), ". That is ", bold(`${written(row, "lift")} times`)],
    ` the rate among all baskets, and it happened in ${counted(row.count, "basket")}.`,
  ];
}

function graphTitle(chosen) {
  const skipsSingles = chosen[0].items.length > 1 && view.matching.some((row) => row.items.length === 1);
  const what = counted(chosen.length, data.kind) + (skipsSingles ? " of two or more items" : "");
  if (!view.column) return `The top ${what}`;
  if (sides.includes(view.column)) return `The first ${what} by name`;
  return `The ${what} with the ${view.descending ? "highest" : "lowest"} ${view.column.title.toLowerCase()}`;
}

function showCharts() {
  if (!view.matching.length) return;
  const chosen = graphRows(view.matching);
  const example = chosen.find((row) => !isRules || (row.confidence !== null && row.lift !== null));
  byId("reading").hidden = !example;
  if (example) byId("reading").replaceChildren(...reading(example));
  byId("graph-title").textContent = graphTitle(chosen);
  const graphHeight = drawGraph(graph, chosen);
  const sideBySide = scatter.parentNode.offsetTop === graph.parentNode.offsetTop;
  drawScatter(scatter, view.matching, sideBySide ? graphHeight : Math.min(CHART_HEIGHT, scatter.clientWidth));
}

function showFilters(isFiltered) {
  const all = counted(rows.length, data.kind);
  byId("matches").textContent = isFiltered ? `${whole(view.matching.length)} of ${all}` : all;
  byId("clear").disabled = !isFiltered;
  byId("pins").replaceChildren(
    ...[...view.pins].map(([source, { text }]) => {
      const onclick = () => {
        view.pins.delete(source);
        update();
      };
      return element("button", { type: "button", title: "Remove this filter", onclick }, text);
    }),
  );
}

function update() {
  const filled = [...form.querySelectorAll("input")].filter((input) => input.value.trim());
  const tests = [...filled.map(fieldTest), ...[...view.pins.values()].map(({ test }) => test)];
  view.matching = rows.filter((row) => tests.every((test) => test(row)));
  if (view.column) view.matching.sort(compareRows);
  byId("results").hidden = !view.matching.length;
  byId("nothing").hidden = view.matching.length > 0;
  showFilters(tests.length > 0);
  showTable(0);
  showCharts();
}

function debounced(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 150);
  };
}

function showFixedParts() {
  for (const node of document.querySelectorAll("[data-kind]")) if (node.dataset.kind !== data.kind) node.remove();
  document.title = byId("title").textContent = counted(data.total, isRules ? "association rule" : "frequent itemset");
  byId("about").append(...data.about.map(([label, text]) => definition(label, text)));
  byId("partial").hidden = data.total <= rows.length;
  byId("partial").textContent =
    `This page holds only the best ${whole(rows.length)} of ${counted(data.total, data.kind)}, and its filters ` +
    "search only those. For all of them, write the result as Parquet or CSV.";
  form.hidden = !rows.length;
  byId("nothing").textContent = rows.length
    ? `No ${data.kind} on this page matches these filters.`
    : `No ${data.kind}s were found. Lower thresholds or fewer filters may find some.`;
  for (const column of columns) {
    const button = element("button", { type: "button", ariaLabel: column.title, onclick: () => sortBy(column) }, column.title);
    const properties = { scope: "col", className: sides.includes(column) ? "side" : "", title: column.meaning ?? "" };
    column.heading = element("th", properties, button);
    byId("headings").append(column.heading);
    if (column.meaning) byId("glossary").append(definition(column.title, column.meaning));
  }
}

function listen() {
  form.oninput = debounced(update);
  form.onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => {
    form.reset();
    view.pins.clear();
    update();
  };
  byId("previous").onclick = () => showTable(view.firstRow - TABLE_ROWS);
  byId("next").onclick = () => showTable(view.firstRow + TABLE_ROWS);
  scatter.on("plotly_selected", pinBox);
  graph.on("plotly_clickannotation", ({ annotation }) => pinItem(items[annotation.name]));
  graph.on("plotly_hover", ({ points }) => highlightEdges(graph, points[0].customdata));
  graph.on("plotly_unhover", () => highlightEdges(graph, []));
  // The graph is laid out in pixels, so a new width needs a new drawing.
  const fitCharts = () => graph.clientWidth !== graph.layout.width && showCharts();
  new ResizeObserver(debounced(fitCharts)).observe(graph);
  matchMedia("print").addEventListener("change", fitCharts);
}

showFixedParts();
update();
if (rows.length) listen();
