// The views that set rates side by side as bars: for one item, an explanation and a recount.

import { basketsOf, bestFirst, described, figure, hasAny, isRules, lengthOf, namesOf } from "./result.js";
import { rateKey, sides, trialsOf, valueOf } from "./result.js";
import { NOUN, counted, element, groupWords, isBeyondChance, panel, percent } from "./words.js";
import { rowLinks, sentence, whole, written } from "./words.js";

export const COMPARED = 6;
const PARTNERS_DRAWN = 20;

export const rateOf = (row) => valueOf(rateKey, row);
export const RATE_IN_WORDS = {
  confidence: "Each bar is a confidence: of the baskets with the left side, the share that also hold the right.",
  support: "Each bar is a support: the share of the baskets that hold all the items.",
}[rateKey];

/** A list of entries on one scale. Each has a `title`, `bars` of a caption and a share, and a `note`. */
export function comparison(entries) {
  const greatest = Math.max(...entries.flatMap(({ bars }) => bars.map(({ share }) => share || 0)));
  const bar = ({ caption, share, isMain }) => {
    const fill = element("span", { className: isMain ? "fill main" : "fill" });
    fill.style.width = `${(100 * share) / greatest || 0}%`;
    const parts = [element("bdi", {}, caption), " ", element("span", {}, fill), element("b", {}, percent(share))];
    return element("div", { className: "rate" }, parts);
  };
  const entry = ({ title, bars, note }) =>
    element("li", {}, element("p", {}, title), bars.map(bar), element("p", { className: "hint" }, note));
  return element("ol", { className: "comparison" }, entries.map(entry));
}

/** For an item, a panel of the commonest itemsets in which it is not alone. */
function itemsetsView(item, rows) {
  const longer = rows.filter((row) => lengthOf(row) > 1);
  const entries = Array.from(bestFirst(longer, rateOf).subarray(0, COMPARED), (row) => ({
    title: rowLinks(row),
    bars: [{ caption: counted(valueOf("count", row), "basket"), share: rateOf(row), isMain: true }],
    note: "",
  }));
  const hint = `The commonest of the ${counted(longer.length, "itemset")} here that hold it and more. ${RATE_IN_WORDS}`;
  return entries.length ? [panel(`What ${item.name} is found with`, hint, comparison(entries))] : [];
}

/** For an item, a panel of the simplest rules that have it on the left, and one for the right. */
function rulesView(item, rows) {
  const titles = figure.rank
    ? [`The partners of ${item.name}`, `Items that have ${item.name} as a partner`]
    : [`Rules that start from ${item.name}`, `Rules that lead to ${item.name}`];
  const isIt = (number) => number === item.number;
  const entry = (row) => ({
    title: rowLinks(row),
    bars: [
      { caption: "With the left side", share: rateOf(row), isMain: true },
      { caption: "In all baskets", share: valueOf("consequent_count", row) / basketsOf(row) },
    ],
    note: `Together in ${counted(valueOf("count", row), "basket")}; lift ${written("lift", row)}.`,
  });
  const panels = sides.flatMap((side, place) => {
    const own = rows.filter((row) => hasAny([side], row, isIt));
    const most = figure.rank && !place ? PARTNERS_DRAWN : COMPARED;
    const shown = Array.from(bestFirst(own, (row) => -valueOf("rank", row) || -lengthOf(row)).subarray(0, most), entry);
    const which =
      shown.length < own.length ? `The ${figure.rank ? "best ranked" : "shortest"} ${shown.length} of ` : "";
    const hint = `${which}${counted(own.length, "rule")} here with it on the “${side.title}” side. ${RATE_IN_WORDS}`;
    return own.length ? [panel(titles[place], hint, comparison(shown))] : [];
  });
  return [element("div", { className: "beside" }, panels)];
}

export const itemView = isRules ? rulesView : itemsetsView;

/** What each row of an explanation adds to the cases that are covered, and how often the outcome occurs there. */
export function explanationView(rows) {
  const cases = valueOf("consequent_count", 0);
  const covered = valueOf("coverage", rows.at(-1));
  const stretch = (share, text, className) => {
    const node = element("span", { className, title: `${text}: ${percent(share)}` }, share > 0.03 ? text : "");
    node.style.width = `${100 * share}%`;
    return node;
  };
  const added = (row) => valueOf("coverage", row) - (row ? valueOf("coverage", row - 1) : 0);
  const stretches = Array.from(rows, (row) => stretch(added(row), String(row + 1), "covered"));
  const strip = element(
    "div",
    { className: "coverage", ariaHidden: "true" },
    stretches,
    stretch(1 - covered, "Other", ""),
  );
  const entries = Array.from(rows, (row) => ({
    title: [
      `${row + 1}. `,
      element(
        "strong",
        {},
        namesOf(sides[0], row)
          .map((item) => item.name)
          .join(" and "),
      ),
    ],
    bars: [
      { caption: "Here", share: rateOf(row), isMain: true },
      { caption: "Elsewhere", share: (cases - valueOf("count", row)) / (basketsOf(row) - trialsOf(row)) },
    ],
    note: sentence(row),
  }));
  const subject = `${counted(rows.length, "combination")} ${rows.length === 1 ? "covers" : "cover"}`;
  const title = `${subject} ${percent(covered)} of the ${counted(cases, "case")}`;
  const hint =
    "The strip is all the cases, and what each combination adds to those before it. " +
    "These are associations, and need not be causes.";
  return [panel(title, hint, strip, comparison(entries))];
}

export function verdict(row) {
  const words = isBeyondChance(row) ? "More than chance would explain" : "Could be chance";
  return valueOf("p_change", row) >= 0 ? `${words} (p ${written("p_change", row).replace(/^\d/, "= $&")}).` : "";
}

export function howManyAreReal(rows) {
  const real = rows.filter(isBeyondChance).length;
  const subject = `${real ? whole(real) : "None"} of the ${counted(rows.length, NOUN)} here`;
  const needed = ` With so many tested, that takes a p of ${described.beyondChance.toPrecision(2)} or less.`;
  return `${subject} ${real > 1 ? "differ" : "differs"} by more than chance.${described.beyondChance < 1 ? needed : ""}`;
}

const beforeBars = (row) =>
  figure[`old_${rateKey}`] ? [{ caption: "Before", share: valueOf(`old_${rateKey}`, row) }] : [];

/** The rows of a recount whose change is least likely to be chance. */
export function changesView(rows) {
  const isTested = rows.some((row) => valueOf("p_change", row) >= 0);
  const entries = Array.from(bestFirst(rows, (row) => -valueOf("p_change", row)).subarray(0, COMPARED), (row) => ({
    title: [rowLinks(row), groupWords(row) && ` (${groupWords(row)})`],
    bars: [...beforeBars(row), { caption: "Now", share: rateOf(row), isMain: true }],
    note: `Now in ${counted(valueOf("count", row), "basket")}. ${verdict(row)}`,
  }));
  const hint = isTested
    ? `${howManyAreReal(rows)} The clearest changes are drawn.`
    : "There are no earlier counts to test against.";
  return [
    panel(isTested ? "What changed" : "How often the first rows hold", `${hint} ${RATE_IN_WORDS}`, comparison(entries)),
  ];
}
