// The matching rows as a CSV file: names for people first, and last the exact lists, which armine-stream reads back.

import { figures, groups, namesOf, sides } from "./result.js";
import { NOUN, element } from "./words.js";

const FORMULA = /^(\s*[=+\-@]|[\t\r])/;
const NUMERIC = /^[\d\s.,:/()%$€£eE+-]*\d[\d\s.,:/()%$€£eE+-]*$/;
const MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
const TRUTH_OR_DATE = new RegExp(`^(true|false|${MONTH}[ /-]?\\d+|\\d+[ /-]?${MONTH})$`, "i");
const READS_THE_SAME = /^(-?(0|[1-9]\d{0,10})(\.\d{0,3}[1-9])?|\d{4}-\d\d-\d\d)$/;

const quoted = (text) => (/[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

/** A cell that a spreadsheet shows as this text. It would run a formula, and turn 007 or 3-4 into something else. */
function textCell(text) {
  const wouldChange = (FORMULA.test(text) || NUMERIC.test(text)) && !READS_THE_SAME.test(text);
  return quoted(wouldChange ? `'${text}` : text);
}

const nameCell = (text) => (TRUTH_OR_DATE.test(text) ? `'${text}` : textCell(text));
const figureCell = (value) => (Number.isNaN(value) ? "" : String(value).replace("Infinity", "inf"));

export function downloadCsv(rows) {
  const ofFigure = ({ key, values }) => [key, (row) => figureCell(values[row])];
  const isOfGroup = ({ key }) => key === "baskets";
  const names = (side, row) =>
    namesOf(side, row)
      .map((item) => item.name)
      .join(" + ");
  const columns = [
    ...groups.map((group) => [group.key, (row) => textCell(namesOf(group, row)[0].code)]),
    ...figures.filter(isOfGroup).map(ofFigure),
    ...sides.map((side) => [`${side.title} (names)`, (row) => nameCell(names(side, row))]),
    ...figures.filter((each) => !isOfGroup(each)).map(ofFigure),
    ...sides.map((side) => [side.key, (row) => quoted(JSON.stringify(namesOf(side, row).map((item) => item.code)))]),
  ];
  const header = columns.map(([title]) => textCell(title));
  const lines = Array.from(rows, (row) => `${columns.map(([, cellOf]) => cellOf(row))}\r\n`);
  // Without the byte order mark, Excel does not take the file for UTF-8.
  const href = URL.createObjectURL(new Blob([`\ufeff${header}\r\n`, lines.join("")], { type: "text/csv" }));
  element("a", { href, download: `${NOUN}s.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
