// The result that the page shows: its items, its rows, and how each measure is named and written.

const data = JSON.parse(document.getElementById("data").textContent);
const isRules = data.kind === "rule";

const numberFormat = (options) => new Intl.NumberFormat("en", options).format;
const whole = numberFormat({ maximumFractionDigits: 0 });
const threeDigits = { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
const percent = numberFormat({ style: "percent", ...threeDigits });
const fraction = numberFormat(threeDigits);
const decimal = (value) => (Math.abs(value) >= 1000 ? whole(value) : fraction(value));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

// In the order of the table's columns. Any other measure follows these, under its own name.
const KNOWN_MEASURES = {
  support: { barred: true, meaning: "The share of all baskets that hold every one of the items." },
  confidence: { barred: true, meaning: "Of the baskets with the “if” items, the share that also hold the “then” items." },
  lift: { barred: true, meaning: "How many times more often the two sides meet than by chance. 1 means no link." },
  count: { meaning: "The number of baskets that hold every one of the items." },
  length: { meaning: "The number of items." },
  antecedent_count: { title: "If count", meaning: "The number of baskets that hold the “if” items (the antecedent)." },
  consequent_count: { title: "Then count", meaning: "The number of baskets that hold the “then” items (the consequent)." },
  leverage: { meaning: "Support, less the support that chance alone would give. 0 means no link." },
  conviction: { meaning: "How many times more often the rule would fail by chance than it does. ∞ if it never fails." },
};

const labelUses = new Map();
for (const { label } of data.items) labelUses.set(label, (labelUses.get(label) ?? 0) + 1);

const items = data.items.map(({ code, label }) => ({
  code,
  label,
  // Two codes can share a label, and the charts must still tell them apart.
  name: labelUses.get(label) > 1 && label ? `${label} (${code})` : label || code,
  searchText: `${label} ${code}`.toLowerCase(),
}));

const sides = Object.keys(data.sides).map((key) => ({
  key,
  title: { antecedent: "If", consequent: "Then", items: "Items" }[key],
}));

const rows = data.sides[sides[0].key].map((_, rank) => {
  const row = { rank };
  for (const { key } of sides) row[key] = data.sides[key][rank].map((position) => items[position]);
  row.items ??= [...row.antecedent, ...row.consequent];
  for (const [key, values] of Object.entries(data.measures)) {
    row[key] = values[rank] === null ? null : Number(values[rank]);
  }
  return row;
});

/** The least and the greatest finite value of a measure. */
function extent(someRows, key) {
  const values = someRows.map((row) => row[key]).filter(Number.isFinite);
  return values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
}

const measures = Object.keys({ ...KNOWN_MEASURES, ...data.measures })
  .filter((key) => key in data.measures)
  .map((key) => ({
    key,
    title: capitalised(key.replaceAll("_", " ")),
    greatest: extent(rows, key)[1],
    ...KNOWN_MEASURES[key],
  }));

const isShare = (key) => /(^|_)(support|confidence)$/.test(key);

function written(row, key) {
  const value = row[key];
  if (value === null) return "–";
  // "100%" must mean always, so nothing is rounded up to it.
  if (isShare(key)) return percent(value < 1 ? Math.min(value, 0.999) : value);
  return /(^|_)(count|length)$/.test(key) ? whole(value) : decimal(value);
}

const names = (someItems, separator = " + ") => someItems.map((item) => item.name).join(separator);
