// The table of the matching rows, a page at a time, with the controls that order it.

import { figure, figures, groups, isRules, itemsetOf, namesOf, sides, valueOf } from "./result.js";
import { USUAL_SORT, address, go, linkTo, setting, sorting } from "./filters.js";
import { NOUN, OLD_IS_OVERALL, byId, element, nameLinks, sentence, whole, written } from "./words.js";

const TABLE_ROWS = 25;

const sortable = [...sides, ...figures];
const isOld = ({ key }) => key.startsWith("old_");

/** The figures that get a column. The rest are a click away, and a recount's old ones stand under the new. */
function shownFigures() {
  const isUsual = (each) => (!each.isSpare || each.key === "support") && !isOld(each);
  return figures.filter((each) => isUsual(each) || each === sorting().column);
}

function heading(column) {
  const { column: sorted, reversed } = sorting();
  const href = linkTo(setting("sort", column === sorted && !reversed ? `-${column.key}` : column.key));
  const title = sortable.includes(column)
    ? element("a", { id: `sort-${column.key}`, href }, column.title)
    : column.title;
  const risesFirst = !column.values || column.smallestIsBest;
  const ariaSort = column === sorted ? (risesFirst === reversed ? "descending" : "ascending") : null;
  const meaning = column.meaning ? [" ", element("small", {}, column.meaning)] : [];
  return element("th", { scope: "col", className: column.values ? "figure" : "names", ariaSort }, title, meaning);
}

function cell(column, row) {
  const before =
    figure[`old_${column.key}`] && !OLD_IS_OVERALL
      ? [" ", element("small", {}, `was ${written(`old_${column.key}`, row)}`)]
      : [];
  const node = column.values
    ? element("td", { className: "figure", title: String(valueOf(column.key, row)) }, written(column.key, row), before)
    : element("td", { className: "names" }, nameLinks(column.filter, namesOf(column, row), true));
  node.dataset.title = column.title;
  return node;
}

/** The line under a row that says it in words, and gives every figure with its meaning. */
function details(row, colSpan) {
  const entry = ({ key, title, meaning }) =>
    element("div", {}, element("dt", {}, `${title}: ${written(key, row)}`), element("dd", {}, meaning));
  const content = [element("p", {}, sentence(row)), element("dl", {}, figures.map(entry))];
  return element("tr", { className: "details" }, element("td", { colSpan }, content));
}

function tableRow(columns, row) {
  const opener = element("button", { type: "button", ariaExpanded: "false" }, "In words");
  const node = element(
    "tr",
    {},
    columns.map((column) => cell(column, row)),
    element("td", { className: "opener" }, opener),
  );
  opener.onclick = () => {
    const isOpen = opener.ariaExpanded === "true";
    opener.ariaExpanded = String(!isOpen);
    if (isOpen) node.nextSibling.remove();
    else node.after(details(row, columns.length + 1));
  };
  return node;
}

/** The first row of each set of items. */
function folded(rows) {
  const seen = new Set();
  return rows.filter((row) => !seen.has(itemsetOf(row)) && seen.add(itemsetOf(row)));
}

function showPagers(page, rows, noun) {
  const pages = Math.ceil(rows.length / TABLE_ROWS);
  const range = `${whole((page - 1) * TABLE_ROWS + 1)}–${whole(Math.min(page * TABLE_ROWS, rows.length))}`;
  for (const pager of document.querySelectorAll(".pager")) {
    const [text, previous, next] = pager.children;
    text.textContent = `${range} of ${whole(rows.length)} ${noun}`;
    for (const [button, wanted] of [
      [previous, page - 1],
      [next, page + 1],
    ]) {
      // A button that is truly disabled would drop the keyboard's focus.
      const exists = wanted >= 1 && wanted <= pages;
      Object.assign(button, { ariaDisabled: String(!exists), hidden: pages === 1 });
      button.onclick = () => exists && go(setting("page", String(wanted)));
    }
  }
}

export function showTable(matching) {
  const isFolded = isRules && address().has("fold");
  const rows = isFolded ? folded(matching) : matching;
  const page = Math.max(1, Math.min(parseInt(address().get("page")) || 1, Math.ceil(rows.length / TABLE_ROWS)));
  const columns = [...groups, ...sides, ...shownFigures()];
  byId("fold").checked = isFolded;
  byId("sort").value = sorting().column?.key ?? "";
  byId("headings").replaceChildren(...columns.map(heading), element("td", { className: "opener" }));
  const shown = rows.subarray((page - 1) * TABLE_ROWS, page * TABLE_ROWS);
  byId("rows").replaceChildren(...Array.from(shown, (row) => tableRow(columns, row)));
  showPagers(page, rows, isFolded ? "sets of items, each as its first rule in this order" : `${NOUN}s`);
}

export function setUpTable() {
  for (const pager of document.querySelectorAll(".pager")) {
    pager.append(
      element("span", {}),
      ...["Previous", "Next"].map((text) => element("button", { type: "button" }, text)),
    );
  }
  const choices = [...(USUAL_SORT ? [] : [{ key: "", title: "As in the result" }]), ...sortable];
  byId("sort").append(...choices.map(({ key, title }) => element("option", { value: key }, title)));
  byId("sort").onchange = ({ target }) => go(setting("sort", target.value));
  byId("fold-field").hidden = !isRules || Boolean(figure.coverage);
  byId("fold").onchange = ({ target }) => go(setting("fold", target.checked && "1"));
}
