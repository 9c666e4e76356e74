// The result that the page holds, unpacked from what report.py wrote. A row is a number, and columns are arrays.

export const described = JSON.parse(document.getElementById("described").textContent);

function decodedBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = binary.charCodeAt(place);
  return bytes;
}

/** The content of one of the page's compressed parts, as a Response. */
function part(name) {
  const pieces = [...document.querySelectorAll(`[data-part="${name}"]`)].map((node) => decodedBase64(node.textContent));
  return new Response(pieces.length ? new Blob(pieces).stream().pipeThrough(new DecompressionStream("deflate")) : "");
}

const numbersIn = async (name, Type) => new Type(await part(name).arrayBuffer());

/** The items of a result, or the values of one group column. Each is one object, wherever it stands. */
class Names extends Map {
  named([code, text, label]) {
    // `totals` has the rows of the whole result that hold it, by column.
    if (!this.has(code)) this.set(code, { number: this.size, code, text, label, totals: new Map(), total: 0 });
    return this.get(code);
  }
}

/** A column of names. Row r has those of `numbers`, from `offsets[r]` up to `offsets[r + 1]`. */
async function namedColumn(place, column) {
  const lines = (await part(`names ${place}`).text()).split("\n").filter(Boolean);
  const own = lines.flatMap((line) => JSON.parse(line)).map((entry) => column.names.named(entry));
  (await numbersIn(`totals ${place}`, Float64Array)).forEach((total, number) => {
    own[number].totals.set(column, total);
    own[number].total += total;
  });
  const lengths = await numbersIn(`lengths ${place}`, Uint32Array);
  const offsets = new Uint32Array(lengths.length + 1);
  lengths.forEach((length, row) => (offsets[row + 1] = offsets[row] + length));
  const numbers = (await numbersIn(`numbers ${place}`, Uint32Array)).map((number) => own[number].number);
  return Object.assign(column, { offsets, numbers });
}

export const itemNames = new Names();
const SIDES = {
  antecedent: { title: "If", filter: "if" },
  consequent: { title: "Then", filter: "then" },
  items: { title: "Items", filter: "item" },
};

export const groups = described.groups.map((group) => ({ ...group, filter: `in.${group.key}`, names: new Names() }));
export const sides = described.sides.map((key) => ({ key, ...SIDES[key], names: itemNames }));
for (const [place, column] of [...groups, ...sides].entries()) await namedColumn(place, column);
for (const column of [...groups, ...sides]) column.byNumber = [...column.names.values()];
export const items = sides[0].byNumber;

const labelUses = new Map();
for (const { label } of items) labelUses.set(label, (labelUses.get(label) ?? 0) + 1);
for (const each of [items, ...groups.map((group) => group.byNumber)].flat()) {
  // Two codes can share a label, and must still be told apart.
  const isShared = each.label && labelUses.get(each.label) > 1;
  each.name = isShared ? `${each.label} (${each.text})` : each.label || each.text || "(empty)";
}

export const figures = described.figures;
await Promise.all(figures.map(async (each) => (each.values = await numbersIn(`figures ${each.key}`, Float64Array))));
export const figure = Object.fromEntries(figures.map((each) => [each.key, each]));

export const isRules = sides.length === 2;
export const isPartial = described.held < described.total;
export const allRows = Uint32Array.from({ length: described.held }, (_, row) => row);

/** A figure of a row: NaN where it is undefined, or where the result has no such column. */
export const valueOf = (key, row) => figure[key]?.values[row] ?? NaN;

/** The figure that says how often a row holds, and the number of baskets that it is a share of. */
export const rateKey = isRules ? "confidence" : "support";
export const basketsOf = (row) => (groups.length ? valueOf("baskets", row) : described.baskets);
export const trialsOf = (row) => (isRules ? valueOf("antecedent_count", row) : basketsOf(row));

export const numbersOf = ({ offsets, numbers }, row) => numbers.subarray(offsets[row], offsets[row + 1]);
export const namesOf = (column, row) => Array.from(numbersOf(column, row), (number) => column.byNumber[number]);
export const itemsOf = (row) => sides.flatMap((side) => namesOf(side, row));
export const lengthOf = (row) => sides.reduce((sum, { offsets }) => sum + offsets[row + 1] - offsets[row], 0);

/** Whether a test holds for the number of any name that a row has in some columns. */
export function hasAny(columns, row, test) {
  for (const { offsets, numbers } of columns) {
    for (let place = offsets[row]; place < offsets[row + 1]; place++) if (test(numbers[place])) return true;
  }
  return false;
}

/** A function of a row that remembers its answers. */
function remembered(compute) {
  const known = new Array(described.held);
  return (row) => (known[row] ??= compute(row));
}

const spelled = (columns, row) => columns.map((column) => numbersOf(column, row).join()).join("|");

/** Texts that rows share: if they are in one group; if they are one rule; if they arrange one group's same items. */
export const groupOf = remembered((row) => spelled(groups, row));
export const patternOf = remembered((row) => spelled(sides, row));
export const itemsetOf = remembered((row) => {
  const numbers = sides.flatMap((side) => [...numbersOf(side, row)]);
  return `${groupOf(row)}|${numbers.sort((a, b) => a - b)}`;
});

/** The rows from the highest score to the lowest, with undefined scores last and ties as they were. */
export function bestFirst(rows, scoreOf) {
  const scores = new Float64Array(described.held);
  for (const row of rows) scores[row] = scoreOf(row);
  const isUndefined = (row) => Number.isNaN(scores[row]);
  return rows.toSorted((a, b) => isUndefined(a) - isUndefined(b) || scores[b] - scores[a] || 0);
}
