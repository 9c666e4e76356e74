// The page as a whole. Every control changes the address, and `show` then draws whatever the address asks for.

import { allRows, described, figure, groupOf, groups, isPartial, isRules, items } from "./result.js";
import { BOUNDS, PICKS, address, bounds, family, go, linkTo, matchingRows, picking, picks } from "./filters.js";
import { setting, testOfPick } from "./filters.js";
import { NOUN, asTyped, byId, counted, element, listed, whole } from "./words.js";
import { picker } from "./picker.js";
import { familiesView } from "./network.js";
import { changesView, explanationView, itemView } from "./comparisons.js";
import { groupsView } from "./groups.js";
import { showScatter } from "./scatter.js";
import { setUpTable, showTable } from "./table.js";
import { downloadCsv } from "./download.js";

const TYPING_MILLISECONDS = 350;

const isExplanation = Boolean(figure.coverage);
const ON_THIS_PAGE = isPartial ? " on this page" : "";

function pageTitle() {
  const size = (noun) => (isPartial ? `${whole(described.held)} of ` : "") + counted(described.total, noun);
  if (isExplanation) return `What goes with ${Object.fromEntries(described.facts).Outcome}`;
  if (described.kind === "recount") return `Counted again: ${size(NOUN)}`;
  if (figure.rank) return `Each item's partners: ${size(NOUN)}`;
  return `What goes together: ${size(NOUN)}`;
}

/** What a page that holds part of its result is sure to have of an item. */
function promise() {
  const by = listed(described.bestBy.map((key) => figure[key].title.toLowerCase()));
  return `${described.depth === 1 ? "best" : `${whole(described.depth)} best`} by ${by}${isRules ? ", on each side" : ""}`;
}

function showFixedParts() {
  document.title = byId("title").textContent = pageTitle();
  const fact = ([label, text]) => element("div", {}, element("dt", {}, label), element("dd", {}, text));
  byId("facts").append(...described.facts.map(fact));
  const held = described.depth
    ? `It has every item's ${promise()}.`
    : "There are too many items for each to have its best.";
  byId("partial").hidden = !isPartial;
  byId("partial").textContent =
    `This page holds ${whole(described.held)} of the ${counted(described.total, NOUN)}. ${held} ` +
    "Filters, orders and downloads reach only these. Look an item up to see how many of its own are left out.";
  byId("filters").hidden = isExplanation || !described.total;
  byId("bar").hidden = !described.total;
  byId("scatter").hidden = !isRules || isExplanation;
  byId("page").hidden = false;
}

function setUpFilters() {
  const places = [...PICKS].filter(([, { place }]) => place);
  byId("place").append(...places.map(([value, { place }]) => element("option", { value }, place)));
  if (figure.rank) byId("place").value = "if";
  byId("pickers").prepend(picker("item", "Look up an item", items, (item) => go(picking(byId("place").value, item))));
  for (const [place, group] of groups.entries()) {
    byId("pickers").append(
      picker(`group-${place}`, group.title, group.byNumber, (name) => go(picking(group.filter, name))),
    );
  }
  for (const { key, title, example } of BOUNDS) {
    const input = element("input", {
      id: `bound-${key}`,
      type: "text",
      placeholder: `e.g. ${example}`,
      inputMode: "decimal",
    });
    let timer;
    const apply = () => {
      clearTimeout(timer);
      const [text, before] = [input.value.trim(), address().get(key) ?? ""];
      // Back then drops a bound in one step, however it was typed.
      if (text !== before) location[text && before ? "replace" : "assign"](linkTo(setting(key, text)));
    };
    input.oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(apply, TYPING_MILLISECONDS);
    };
    input.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      apply();
      reveal(byId("results"));
    };
    byId("bounds").append(element("label", {}, title, " ", input));
  }
  byId("filters").onsubmit = (event) => event.preventDefault();
}

/** Shows each filter as it was understood, as a link that removes it. */
function showFilters(matching) {
  const chip = (text, edit) =>
    element("a", { className: "chip", href: linkTo(edit), title: "Remove this filter" }, text);
  const [misread, read] = [true, false].map((isNaN) => bounds().filter(({ value }) => Number.isNaN(value) === isNaN));
  const chips = [
    ...picks().map(({ key, code, name, words }) =>
      chip(`${words}: ${name?.name ?? code}`, (edited) => edited.delete(key, code)),
    ),
    ...(family().length ? [chip(`Among ${counted(family().length, "item")}`, setting("among", ""))] : []),
    ...read.map(({ key, title, value, isShare }) => chip(`${title} ${asTyped(value, isShare)}`, setting(key, ""))),
  ];
  const all = counted(described.held, NOUN) + ON_THIS_PAGE;
  byId("matches").textContent = chips.length ? `${whole(matching.length)} of ${all}` : all;
  byId("chips").replaceChildren(...chips, chips.length ? element("a", { id: "clear", href: "#?" }, "Clear") : "");
  byId("list-title").textContent = `${chips.length ? "The matching" : "The"} ${NOUN}s${ON_THIS_PAGE}`;
  byId("misread").hidden = !misread.length;
  byId("misread").textContent = misread
    .map((each) => `${each.title}: “${each.text}” is not used; type a number such as ${each.example}.`)
    .join(" ");
  for (const { key } of BOUNDS) {
    const [input, text] = [byId(`bound-${key}`), address().get(key) ?? ""];
    if (input.value.trim() !== text) input.value = text;
    input.ariaInvalid = String(misread.some((each) => each.key === key));
  }
}

/** Says for each item or group in view how many of its rows the page lacks. */
function showLeftOut() {
  const inView = isPartial ? picks().filter(({ name, leavesOut }) => name && !leavesOut) : [];
  const notes = inView.map((pick) => {
    const total = pick.columns.reduce((sum, column) => sum + (pick.name.totals.get(column) ?? 0), 0);
    const held = allRows.filter(testOfPick(pick)).length;
    const has = `The result has ${counted(total, NOUN)} for “${pick.words}: ${pick.name.name}”`;
    if (held === total) return `${has}, and none is left out.`;
    const best = described.depth ? ` Its ${promise()}${isRules ? "," : ""} are here.` : "";
    return `${has}: ${whole(held)} on this page, and ${whole(total - held)} left out.${best}`;
  });
  byId("left-out").hidden = !notes.length;
  byId("left-out").replaceChildren(...notes.map((note) => element("p", {}, note)));
}

/** The panels above the table that suit this result and these filters. */
function viewsOf(matching) {
  if (!matching.length) return [];
  if (isExplanation) return explanationView(allRows);
  if (described.kind === "recount") return described.againstOthers ? groupsView(matching) : changesView(matching);
  if (groups.length && matching.some((row) => groupOf(row) !== groupOf(matching[0]))) return groupsView(matching);
  const inView = picks().findLast(({ isGroup, leavesOut }) => !isGroup && !leavesOut);
  return [
    ...(inView ? itemView(inView.name, matching) : familiesView(matching)),
    ...(groups.length ? groupsView(matching) : []),
  ];
}

function whyNothing() {
  if (described.total) return `No ${NOUN}${ON_THIS_PAGE} matches these filters.`;
  if (isExplanation) return "Nothing stands out: no combination goes with this outcome by more than chance.";
  if (described.kind === "recount" && described.beyondChance === 1) return "Nothing differs by more than chance.";
  return `No ${NOUN}s were found. Lower thresholds or fewer conditions may find some.`;
}

const shown = { address: null, matching: allRows };

/** Whether the address differs from the one that is shown, but for some keys. */
function hasChanged(...ignored) {
  const spelled = (entries) => JSON.stringify([...entries].filter(([key]) => !ignored.includes(key)));
  return !shown.address || spelled(shown.address) !== spelled(address());
}

/** Draws the page for the address, and returns the part in which the reader expects the change. */
function show() {
  const changed = byId(hasChanged("page", "sort", "fold") ? "results" : "list");
  const isOnlyPaged = !hasChanged("page");
  const matching = matchingRows();
  Object.assign(shown, { address: address(), matching });
  showFilters(matching);
  showTable(matching);
  if (isOnlyPaged) return changed;
  showLeftOut();
  byId("views").replaceChildren(...viewsOf(matching));
  byId("list").hidden = !matching.length;
  byId("nothing").hidden = matching.length > 0;
  byId("nothing").textContent = whyNothing();
  showScatter(matching);
  return changed;
}

/** Tells the browser how much of the window the sticky bar covers, so that it scrolls nothing under that. */
function allowForBar() {
  document.documentElement.style.scrollPaddingTop = `${byId("bar").offsetHeight + 12}px`;
}

/** Brings the start of a part into view, and the keyboard's focus too if that is then lost or out of sight. */
function reveal(part) {
  allowForBar();
  const { top } = part.getBoundingClientRect();
  if (top < byId("bar").offsetHeight || top > innerHeight * 0.6) part.scrollIntoView();
  const focused = document.activeElement.getBoundingClientRect();
  const bar = byId("bar").getBoundingClientRect();
  const isInSight = focused.top >= (bar.top > 0 ? 0 : bar.bottom) && focused.bottom <= innerHeight;
  if (document.activeElement === document.body || !isInSight) part.focus({ preventScroll: true });
}

/** Does some long work while its button says so. */
function whileBusy(button, work) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  requestAnimationFrame(() =>
    setTimeout(() => {
      work();
      button.ariaDisabled = null;
    }),
  );
}

history.scrollRestoration = "manual"; // `reveal` knows better where the change is
addEventListener("hashchange", () => {
  const focused = document.activeElement;
  const changed = show();
  if (focused.id && !focused.isConnected) byId(focused.id)?.focus({ preventScroll: true });
  if (!byId("bounds").contains(focused)) reveal(changed); // a number may still be being typed
});

showFixedParts();
setUpFilters();
setUpTable();
byId("download").onclick = ({ target }) => whileBusy(target, () => downloadCsv(shown.matching));
new ResizeObserver(allowForBar).observe(byId("bar"));
new ResizeObserver(() => showScatter(shown.matching)).observe(byId("scatter").querySelector("canvas"));
byId("scatter").ontoggle = () => showScatter(shown.matching);
show();
if (address().has("page")) reveal(byId("list"));
