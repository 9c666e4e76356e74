// Figures, names and rows as a person reads them. Data enters the page only as text nodes.

import { described, figure, groups, isRules, namesOf, sides, valueOf } from "./result.js";
import { linkTo, picking } from "./filters.js";

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat(Infinity)) node.append(child);
  return node;
}

const numberFormat = (options) => new Intl.NumberFormat("en", options).format;
export const whole = numberFormat({ maximumFractionDigits: 0 });
export const asTyped = (value, isShare) =>
  numberFormat({ style: isShare ? "percent" : "decimal", maximumSignificantDigits: 15 })(value);
const threeDigits = numberFormat({ maximumSignificantDigits: 3, minimumSignificantDigits: 3 });
const cents = numberFormat({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const inPercent = numberFormat({ style: "percent", maximumSignificantDigits: 3, minimumSignificantDigits: 3 });
const UNDEFINED = "–";

/** A share. "100%" must mean always, so nothing is rounded up to it. */
export function percent(share) {
  if (Number.isNaN(share)) return UNDEFINED;
  return share ? inPercent(share < 1 ? Math.min(share, 0.999) : share) : "0%";
}

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const NOUN = described.kind === "recount" && groups.length ? "row" : isRules ? "rule" : "itemset";

/** Some texts as one, with "and" before the last. */
export const listed = (texts) => new Intl.ListFormat("en-GB").format(texts);

export function written(key, row) {
  const value = valueOf(key, row);
  const size = Math.abs(value);
  if (Number.isNaN(value)) return UNDEFINED;
  if (figure[key].isShare) return percent(value);
  if (key === "value") return cents(value);
  if (/p_(value|change)$/.test(key) && value < 1e-99) return "< 1e-99";
  if (size >= 1000 || /(count|baskets|length|rank)$/.test(key)) return whole(value);
  return size > 0 && size < 0.001 ? value.toExponential(1) : threeDigits(value);
}

const between = (parts, separator) => parts.flatMap((each, place) => (place ? [separator, each] : [each]));

/** A name as a link that picks it, under this key of the address. */
export function nameLink(key, name, withCode = false) {
  const code = withCode && name.name === name.label ? [" ", element("small", {}, `(${name.text})`)] : [];
  return element(
    "a",
    { className: `name ${key}`, href: linkTo(picking(key, name)) },
    element("bdi", {}, name.name),
    code,
  );
}

/** Some names as links, with plus signs that keep them apart when they are copied or printed. */
export const nameLinks = (key, names, withCodes) =>
  between(
    names.map((name) => nameLink(key, name, withCodes)),
    " + ",
  );

/** A row's sides as links, with an arrow between them. */
export const rowLinks = (row) =>
  between(
    sides.map((side) => nameLinks(side.filter, namesOf(side, row))),
    " → ",
  );

export const groupWords = (row) => groups.map((group) => `${group.title} ${namesOf(group, row)[0].name}`).join(", ");

/** Whether a recount's rows are of groups, while their old figures are of all the baskets. */
export const OLD_IS_OVERALL = groups.length > 0 && !figure.old_baskets;

export const isBeyondChance = (row) => valueOf("p_change", row) <= described.beyondChance;

const bold = (text) => element("strong", {}, element("bdi", {}, text));
const boldNames = (side, row) =>
  between(
    namesOf(side, row).map((item) => bold(item.name)),
    " and ",
  );

function itemsetSentence(row) {
  const count = valueOf("count", row);
  const often = `${counted(count, "basket")} (${written("support", row)})`;
  return [bold(often), count === 1 ? " holds " : " hold ", boldNames(sides[0], row), "."];
}

function ruleSentence(row) {
  const [left, right] = sides.map((side) => boldNames(side, row));
  const trials = valueOf("antecedent_count", row);
  if (!trials) return ["No basket holds ", left, "."];
  return [
    [`Of the ${counted(trials, "basket")} with `, left, ", "],
    [
      bold(`${written("count", row)} (${written("confidence", row)})`),
      valueOf("count", row) === 1 ? " also holds " : " also hold ",
      right,
      ".",
    ],
    valueOf("lift", row) > 0
      ? [" That is ", bold(`${written("lift", row)} times`), " the rate among all baskets."]
      : [],
  ];
}

function changeSentence(row) {
  const before = valueOf(isRules ? "old_confidence" : "old_support", row);
  const what = described.againstOthers ? "The difference from the other groups" : "The change";
  const verdict = isBeyondChance(row) ? "is more than chance would explain" : "could be chance";
  return [
    before >= 0 ? ` In the saved result${OLD_IS_OVERALL ? ", with no groups," : ""} it was ${percent(before)}.` : "",
    valueOf("p_change", row) >= 0 ? ` ${what} ${verdict}.` : "",
  ];
}

/** A row in words, as texts and nodes. */
export function sentence(row) {
  if (described.sentences.length) return [described.sentences[row]];
  return [
    groups.length ? [element("bdi", {}, `In ${groupWords(row)}`), ": "] : [],
    isRules ? ruleSentence(row) : itemsetSentence(row),
    figure.value ? ` In the baskets with them all, these items are worth ${written("value", row)}.` : "",
    changeSentence(row),
  ];
}

/** A section of the page with a heading, and a line that says how to read it. */
export function panel(title, hint, ...content) {
  return element(
    "section",
    { className: "card" },
    element("h2", {}, title),
    element("p", { className: "hint" }, hint),
    content,
  );
}
