// Showing a text, with a mark beside each quotation that code checked.
import { aside, h } from "./dom.js";
import { counted } from "./format.js";

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };
const WORD = /[\p{L}\p{N}]+/gu;
const FILE_NAME = /[\p{L}\p{N}_./-]+\.\w+/gu;
const OPENING_MARK = /["“„«»‘'「『”][\s*_.…[(]*$/u;
const CLOSING_MARK = /^[^\p{L}\p{N}"“”«»’'」』]{0,4}["“”«»’'」』]/u;

/** `shown.html` was made by prose.py, which lets no markup of the text's own through. */
export function textBlock(shown, quotes = []) {
  const node = h(shown.html ? "div.prose" : "div.verbatim", { dir: "auto" }, shown.text);
  if (shown.html) node.innerHTML = shown.html;
  if (quotes.length) markQuotations(node, quotes);
  if (!shown.omitted) return node;
  const rest = counted(shown.omitted, "more character");
  return h("div", node, aside(`Shortened for this page. The run folder has ${rest}.`));
}

/** As `textBlock`, and each traced figure and each document's name leads to its source. */
export function linkedText(debate, shown, quotes) {
  const node = textBlock(shown, quotes);
  for (const link of node.querySelectorAll("[data-figure]")) {
    const { origin, estimated } = debate.verdict.figures[link.dataset.figure];
    link.href = debate.link("figure", link.dataset.figure);
    link.className = origin === "untraced" ? origin : estimated ? "estimated" : "";
  }
  linkDocuments(debate, node);
  return node;
}

function linkDocuments(debate, root) {
  const names = debate.documents.map(({ name }) => name);
  for (const node of names.length ? [...textNodes(root)] : []) {
    if (node.parentElement.closest("a, pre")) continue;
    for (const { 0: word, index } of [...node.data.matchAll(FILE_NAME)].reverse()) {
      const named = names.filter((name) => name === word || name.endsWith(`/${word}`));
      if (named.length === 1) {
        wrapText(
          node,
          index,
          index + word.length,
          h("a.named", { href: debate.link("source", named[0]) }),
        );
      }
    }
  }
}

function wrapText(node, start, end, wrapper) {
  node.splitText(end);
  const inner = node.splitText(start);
  inner.replaceWith(wrapper);
  wrapper.append(inner);
}

/** Highlight a passage of Markdown in what was made of it. */
export function highlightWords(root, passage) {
  const { letters, place } = letterIndex(root);
  const sought = lettersOf(passage.replace(/\]\([^)]*\)|^\s*\d+\.\s/gm, ""));
  const at = sought ? letters.indexOf(sought) : -1;
  if (at < 0) return;
  const [[first, start], [last, , end]] = [place(at), place(at + sought.length - 1)];
  const nodes = [...textNodes(root)];
  for (const node of nodes.slice(nodes.indexOf(first), nodes.indexOf(last) + 1)) {
    if (!node.data.trim()) continue;
    wrapText(node, node === first ? start : 0, node === last ? end : node.length, h("mark"));
  }
}

export const unescaped = (text) => text.replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity);

export const plainText = (shown) =>
  (shown.plain ??= shown.text ?? unescaped((shown.html ?? "").replace(/<[^>]*>/g, "")));

export function opening(shown, length) {
  const text = plainText(shown)
    .slice(0, length * 4)
    .replace(/\s+/g, " ")
    .trim();
  return text.length > length ? `${text.slice(0, length).replace(/ \S*$/, "")}…` : text;
}

/** Whether a quotation was verified in the user's material, and not in what a seat wrote. */
export const firstHand = ({ source, kind }) =>
  Boolean(source) && !["turn", "digest"].includes(kind);

export function finding({ source, place, attributed_to: seat }) {
  if (source) return `Verified in ${source}, ${place}`;
  return seat
    ? `Attributed to ${seat}, but not found in its turns`
    : "Not found in what its author could see";
}

export function evidenceMark(quote) {
  const label = finding(quote);
  const named = { title: label, "aria-label": label };
  if (quote.source) return h("a.mark.good", { href: quote.href, ...named });
  return h("span.mark.bad", { role: "img", ...named });
}

export function* textNodes(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) yield walker.currentNode;
}

const lettersOf = (text) => text.replace(/[^\p{L}\p{N}]+/gu, "");

/** All of a text's letters, and a way from each back to its node and its offsets there. */
function letterIndex(root) {
  const nodes = [];
  let letters = "";
  for (const node of textNodes(root)) {
    nodes.push([letters.length, node]);
    letters += lettersOf(node.data);
  }
  function place(at) {
    let [passed, node] = nodes.findLast(([start]) => start <= at);
    for (const { 0: word, index } of node.data.matchAll(WORD)) {
      if (at < passed + word.length) return [node, index + at - passed, index + at - passed + 1];
      passed += word.length;
    }
  }
  return { letters, place };
}

/** Quotations are matched by their letters, since Markdown changes what stands between them. */
function markQuotations(root, quotes) {
  const { letters, place } = letterIndex(root);
  // Where the same words were checked twice, a failure is the one to show.
  const failuresLast = [...quotes].sort((a, b) => !a.source - !b.source);
  const marks = new Map();
  for (const [sought, quote] of new Map(failuresLast.map((each) => [lettersOf(each.text), each]))) {
    let at = sought ? letters.indexOf(sought) : -1;
    for (; at >= 0; at = letters.indexOf(sought, at + sought.length)) {
      const end = at + sought.length - 1;
      if (isQuoted(place(at), place(end)) && !(marks.has(end) && quote.source))
        marks.set(end, quote);
    }
  }
  // From the end backwards, since each mark splits its node.
  for (const [end, quote] of [...marks].sort(([a], [b]) => b - a)) {
    const [node, , offset] = place(end);
    const closing =
      CLOSING_MARK.exec(node.data.slice(offset)) ?? /^\S*/.exec(node.data.slice(offset));
    node.splitText(offset + closing[0].length).before(evidenceMark(quote));
  }
}

/** A mark vouches for a whole quotation, and never for a longer one that holds the same words. */
function isQuoted([first, start], [last, , end]) {
  const block = first.parentElement.closest("blockquote, p, li, td, div");
  const around = (place) => {
    const range = document.createRange();
    range.selectNodeContents(block);
    place(range);
    return range.toString();
  };
  const before = around((range) => range.setEnd(first, start));
  const after = around((range) => range.setStart(last, end));
  if (OPENING_MARK.test(before.slice(-8))) return CLOSING_MARK.test(after);
  // A typed quotation is the whole of a labelled line.
  if (/^[^:]{1,40}:\s*$/.test(before) && !lettersOf(after)) return true;
  return Boolean(block.closest("blockquote")) && !lettersOf(before) && !lettersOf(after);
}
