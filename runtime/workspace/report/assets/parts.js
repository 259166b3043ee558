// The verdict's own fields, each drawn by its type (see decision.py). No protocol is known here.
import { badge, fold, h, section, table } from "./dom.js";
import { figure, titled } from "./format.js";
import { verdictText } from "./memo.js";
import { scorecardTable } from "./scorecard.js";
import { seatName } from "./seats.js";
import { evidenceMark, plainText } from "./text.js";

/** With more parts than this, each is folded. */
const OPEN_PARTS = 6;
const TABLE_COLUMNS = 4;
const TITLE_CHARACTERS = 140;
const LABEL_CHARACTERS = 24;

const childrenOf = (value) => value.items ?? value.fields?.map(([, each]) => each) ?? [];

/** Every value of one kind, at any depth. */
export const valuesOf = (kind, value) =>
  value.kind === kind ? [value] : childrenOf(value).flatMap((each) => valuesOf(kind, each));

const isLeaf = (value) =>
  ["text", "number", "option", "seat", "flag"].includes(value.kind) ||
  Boolean(value.items?.every(({ kind }) => kind === "seat"));

export const quoteOf = (debate, { turn, index }) => debate.messages.get(turn)?.quotes[index];

/** The parts that a reader acts on: places in code, a table of scores, or advice that seats spoke to. */
function roleOf({ value }) {
  if (valuesOf("location", value).length) return "places";
  if (value.kind === "scorecard") return "scores";
  return valuesOf("quote", value).length ? "advice" : null;
}

export function mainParts(debate, role) {
  const part = (each) =>
    h("section.part", h("h2", titled(each.name)), drawValue(debate, each.value, each.name));
  return debate.verdict.parts.filter((each) => roleOf(each) === role).map(part);
}

/** An answer that has no memo is qualified by its choices, so they stand beside it. */
export const qualifiers = ({ memo, parts }) =>
  memo ? [] : parts.filter(({ value }) => value.kind === "option");

export function otherParts(debate) {
  const beside = qualifiers(debate.verdict);
  const parts = debate.verdict.parts.filter((part) => !roleOf(part) && !beside.includes(part));
  const isShort = ({ value }) =>
    isLeaf(value) && (!value.shown || plainText(value.shown).length <= TITLE_CHARACTERS);
  const [short, long] = [parts.filter(isShort), parts.filter((part) => !isShort(part))];
  const body = ({ name, value }) => drawValue(debate, value, name);
  const title = ({ name, draft }) => [titled(name), " ", draft && badge("from the draft")];
  const folded = (part) => fold(`part/${part.name}`, title(part), () => body(part));
  const panel = (part) =>
    h(
      part.value.items?.every(isLeaf) ? "div.panel" : "div.panel.wide",
      h("h3", title(part)),
      body(part),
    );
  const fact = (part) => [h("dt", title(part)), h("dd", body(part))];
  if (!parts.length) return null;
  return section(
    "Behind the decision",
    long.length > OPEN_PARTS || long.some(({ draft }) => draft)
      ? h("div.folds", long.map(folded))
      : h("div.panels", long.map(panel)),
    short.length > 0 && h("dl.facts", short.map(fact)),
  );
}

/** `path` is given for a part, whose entries can then lead to the exchange behind them. */
export function drawValue(debate, value, path) {
  switch (value.kind) {
    case "text":
      return verdictText(debate, value.shown);
    case "number":
      return figure(value.value);
    case "flag":
      return value.value ? "Yes" : "No";
    case "seat":
      return seatName(debate, value.value);
    case "option":
      return badge(value.value, "live");
    case "verbatim":
      return h("pre.listing", value.value);
    case "quote": {
      const quote = quoteOf(debate, value);
      return h("span", h("q", { dir: "auto" }, quote.text), evidenceMark(quote));
    }
    case "location":
      return codeListing(value);
    case "scorecard":
      return scorecardTable(debate, value);
  }
  const rows = rowsOf(value);
  if (!rows) return value.items ? plainList(debate, value.items) : factList(debate, value.fields);
  if (rows.every(isRemark)) return rows.map((row) => remarkLine(debate, row));
  const names = columnsOf(rows);
  const flat = rows.every((row) => row.fields.every(([, each]) => isLeaf(each)));
  if (flat && names.length <= TABLE_COLUMNS) {
    const cell = (row, name) => fieldOf(row, name) && drawValue(debate, fieldOf(row, name));
    const cells = rows.map((row) => names.map((name) => cell(row, name)));
    return table("values", names.map(titled), cells);
  }
  return rows.map((row, index) => entryCard(debate, row, path && `${path}/${index + 1}`));
}

const fieldOf = (row, name) => row.fields.find(([each]) => each === name)?.[1];

const columnsOf = (rows) => [
  ...new Set(rows.flatMap(({ fields }) => fields.map(([name]) => name))),
];

/** A list of groups, or one group for each seat or case, which then leads with its name. */
export function rowsOf(value) {
  const children = childrenOf(value);
  if (!children.length || children.some(({ kind }) => kind !== "group")) return null;
  const named = ([name, { fields }]) => ({
    kind: "group",
    fields: [["", { kind: "text", shown: { text: name } }], ...fields],
  });
  return value.items ?? value.fields.map(named);
}

function plainList(debate, items) {
  const drawn = items.map((item) => drawValue(debate, item));
  if (items.every(({ kind }) => kind === "seat")) return h("span.seats", drawn);
  if (!items.every(isLeaf)) return drawn.map((each) => h("div", each));
  return h(
    "ul.points",
    drawn.map((each) => h("li", each)),
  );
}

function factList(debate, fields) {
  const fact = ([name, value]) => [h("dt", debate.title(name)), h("dd", drawValue(debate, value))];
  return fields.length > 0 && h("dl.facts", fields.map(fact));
}

/** Seats, and what they hold or said. */
const isRemark = ({ fields }) =>
  fields.length === 2 && isLeaf(fields[0][1]) && valuesOf("seat", fields[0][1]).length > 0;

function remarkLine(debate, { fields }) {
  return h(
    "div.remark-line",
    fields.map(([, value]) => drawValue(debate, value)),
  );
}

/** Choices and single words become badges, the first text the title, and the rest labelled lines. */
export function entryCard(debate, entry, path) {
  const words = ([, value]) => (value.shown ? plainText(value.shown).trim() : "");
  const isWord = (field) => field[0] && /^\S+$/.test(words(field));
  const isBadge = (field) =>
    ["option", "flag"].includes(field[1].kind) ||
    (isWord(field) && words(field).length <= LABEL_CHARACTERS);
  const rest = entry.fields.filter((field) => !isBadge(field));
  const title = rest.find(([, { kind }]) => kind === "text");
  const code = rest.find(([, { kind }]) => kind === "location");
  const tag = (field) => {
    const [name, value] = field;
    if (value.kind === "option") return drawValue(debate, value);
    return value.kind === "flag" ? value.value && badge(titled(name), "warn") : badge(words(field));
  };
  const argued = path && valuesOf("seat", entry).length > 0;
  return h(
    "article.entry",
    h(
      "header",
      path && h("span.number", path.split("/")[1]),
      entry.fields.filter(isBadge).map(tag),
    ),
    title && h("div.title", drawValue(debate, title[1])),
    code && drawValue(debate, code[1]),
    factList(
      debate,
      rest.filter((field) => field !== code && !(title && words(field).endsWith(words(title)))),
    ),
    argued && h("a.onward", { href: debate.link("why", path) }, "Read the exchange behind it"),
  );
}

function codeListing({ file, start, end, code, verified }) {
  const line = (text, index) => h("span", { "data-line": start + index }, `${text}\n`);
  return h(
    "figure.code",
    h(
      "figcaption",
      h("code", `${file}:${start}${end > start ? `–${end}` : ""}`),
      !verified && badge("not found", "bad"),
    ),
    h("pre.listing", code.replace(/\n$/, "").split("\n").map(line)),
  );
}
