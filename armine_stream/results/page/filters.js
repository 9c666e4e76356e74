// The reader's filters and order. They live in the address, after the #, and nowhere else.

import { allRows, bestFirst, described, figure, groups, hasAny, isRules, itemNames } from "./result.js";
import { items, lengthOf, numbersOf, sides, valueOf } from "./result.js";

export const address = () => new URLSearchParams(location.hash.slice(1));

/** The link to this view after an edit of its address. It starts at the table's first page, unless the edit says. */
export function linkTo(edit) {
  const edited = address();
  edited.delete("page");
  edit(edited);
  return `#?${edited}`; // a bare # would scroll to the top
}

export function go(edit) {
  location.hash = linkTo(edit);
}

/** An edit that gives a key one value, or none if that is empty. */
export const setting = (key, value) => (edited) => (value ? edited.set(key, value) : edited.delete(key));

/** The filters that name an item or a group, by their key in the address. */
export const PICKS = new Map([
  ["item", { columns: sides, names: itemNames, place: "Anywhere", words: "With" }],
  ...(isRules ? sides : []).map((side) => [
    side.filter,
    { columns: [side], names: itemNames, place: `On the “${side.title}” side`, words: side.title },
  ]),
  ["not", { columns: sides, names: itemNames, place: "Leave it out", words: "Without", leavesOut: true }],
  ...groups.map((group) => [group.filter, { columns: [group], names: group.names, words: group.title, isGroup: true }]),
]);

/** An edit that picks a name. An item can stand in one place only, and a row in one group. */
export const picking =
  (key, { code }) =>
  (edited) => {
    if (PICKS.get(key).isGroup) return edited.set(key, code);
    for (const [other, { isGroup }] of PICKS) if (!isGroup) edited.delete(other, code);
    edited.delete("among");
    edited.append(key, code);
  };

/** The picks in the address. One that names nothing in this result has no `name`. */
export function picks() {
  const given = [...address()].filter(([key]) => PICKS.has(key));
  return given.map(([key, code]) => ({ key, code, name: PICKS.get(key).names.get(code), ...PICKS.get(key) }));
}

/** The number that a text means. A comma is a decimal mark, unless it plainly parts thousands. */
function typedNumber(text) {
  const plain = /^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text) ? text.replaceAll(",", "") : text.replace(",", ".");
  return /^(\d+\.?\d*|\.\d+)$/.test(plain) ? Number(plain) : NaN;
}

const typedCount = (text) => (/^\d+([,.\s]\d{3})*$/.test(text) ? Number(text.replace(/\D/g, "")) : NaN);

/** The share that a text means: 0.6, 60 and 60% are the same, and 1 is all, as in the command's options. */
function typedShare(text) {
  const number = typedNumber(text.replace(/\s*%$/, ""));
  // Moving the point, unlike dividing, gives exactly the number that 0.011 is for 1.1%.
  return text.endsWith("%") || number > 1 ? Number(`${number}e-2`) : number;
}

const figureBound = (key, read, example) => {
  const title = `${figure[key].title} at least`;
  return { key, title, example, read, isShare: figure[key].isShare, test: (row, least) => valueOf(key, row) >= least };
};
const lengthBound = (key, title, test) => ({ key, title, example: "3", read: typedCount, test });

/** The filters that are typed numbers. */
export const BOUNDS = [
  figureBound("count", typedCount, "50"),
  ...(isRules
    ? [figureBound("confidence", typedShare, "60%"), figureBound("lift", typedNumber, "2")]
    : [
        figureBound("support", typedShare, "1%"),
        lengthBound("minlen", "Items at least", (row, n) => lengthOf(row) >= n),
      ]),
  lengthBound("maxlen", "Items at most", (row, most) => lengthOf(row) <= most),
];

/** The bounds in the address. The `value` of one that cannot be read is NaN. */
export function bounds() {
  const given = BOUNDS.map((bound) => ({ ...bound, text: address().get(bound.key)?.trim() }));
  return given.filter(({ text }) => text).map((bound) => ({ ...bound, value: bound.read(bound.text) }));
}

/** The codes of the family that the rows must keep within, if any. */
export const family = () => address().getAll("among");

export function testOfPick({ columns, name, leavesOut }) {
  const isIt = (number) => number === name?.number;
  return (row) => hasAny(columns, row, isIt) !== Boolean(leavesOut);
}

/** A test of rows for each filter. */
function tests() {
  const inFamily = new Set(family().map((code) => itemNames.get(code)?.number));
  const isOutside = (number) => !inFamily.has(number);
  const readable = bounds().filter(({ value }) => !Number.isNaN(value));
  return [
    ...picks().map(testOfPick),
    ...readable.map(
      ({ test, value }) =>
        (row) =>
          test(row, value),
    ),
    ...(inFamily.size ? [(row) => !hasAny(sides, row, isOutside)] : []),
  ];
}

/** The rows that pass the filters, in the order that the address asks for. */
export function matchingRows() {
  return tests().reduce((rows, test) => rows.filter(test), sortedRows());
}

/** The key of the order when none is asked for. An empty one is the result's own. */
export const USUAL_SORT = (() => {
  if (figure.rank || figure.coverage) return "";
  if (figure.p_change?.values.some((value) => value >= 0)) return "p_change";
  return described.sort in figure ? described.sort : "count";
})();

/** The column that orders the rows, if any; and whether it goes from worst to best, or from Z to A. */
export function sorting() {
  const typed = address().get("sort") ?? USUAL_SORT;
  const key = typed.replace(/^-/, "");
  return { column: [...described.figures, ...sides].find((each) => each.key === key), reversed: key !== typed };
}

let lastSorted = {};

function sortedRows() {
  const { column, reversed } = sorting();
  if (!column) return allRows;
  if (lastSorted.column !== column || lastSorted.reversed !== reversed) {
    const sign = reversed === Boolean(column.smallestIsBest) ? 1 : -1;
    const rows = column.values ? bestFirst(allRows, (row) => sign * column.values[row]) : byName(column, sign);
    lastSorted = { column, reversed, rows };
  }
  return lastSorted.rows;
}

function byName(side, sign) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const places = new Uint32Array(items.length);
  items.toSorted((a, b) => compare(a.name, b.name)).forEach((item, place) => (places[item.number] = place));
  const spelled = (row) => Array.from(numbersOf(side, row), (number) => `${places[number]}`.padStart(10, "0")).join("");
  const keys = Array.from(allRows, spelled);
  return allRows.toSorted((a, b) => sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
}
