// One message: a turn, a cue, or a gate with its answer.
import { aside, badge, fold, h } from "./dom.js";
import { counted } from "./format.js";
import { callDetail, callName, requestBlocks } from "./request.js";
import { seatColour, seatName } from "./seats.js";
import { evidenceMark, finding, linkedText, textBlock } from "./text.js";

const KIND_BADGES = { cue: "cue", redo: "sent back", audit: "audit" };

export const unfound = (row) => (row.quotes ?? []).filter((quote) => !quote.source);

/** With `seen`, what its author could see is unfolded. */
export function messageCard(debate, row, { seen = false } = {}) {
  if (row.type === "gate_opened") return gateCard(debate, row);
  const spoken = row.kind === "turn" || row.kind === "audit";
  const addressed = !spoken || debate.phase(row.phase).direct;
  const missing = unfound(row).length;
  return h(
    "article.message",
    { "--seat": seatColour(debate, row.sender) },
    h(
      "header",
      seatName(debate, row.sender),
      addressed && [h("span.quiet", "to"), seatName(debate, row.recipient)],
      KIND_BADGES[row.kind] && badge(KIND_BADGES[row.kind]),
      debate.scrapped.includes(row.key) && badge("scrapped", "warn"),
      missing > 0 && badge(`${counted(missing, "quotation")} not found`, "bad"),
      permalink(debate, row),
    ),
    row.problems?.map((problem) => h("p.notice.warn", h("b", "Broke a rule. "), problem)),
    linkedText(debate, debate.texts[row.text], row.quotes),
    spoken && h("footer", turnFolds(debate, row, seen)),
  );
}

const permalink = (debate, row) =>
  h("a.permalink", { href: debate.link("message", row.key) }, debate.stepTitle(row.step));

export function quotationLine(quote) {
  return [
    quote.text ? h("q", { dir: "auto" }, quote.text) : "No quotation given",
    evidenceMark(quote),
    h(
      "div.quiet",
      quote.href ? h("a.quiet", { href: quote.href }, finding(quote)) : finding(quote),
    ),
  ];
}

function turnFolds(debate, turn, seen) {
  const part = (name, build, open) => fold(`${name}/${turn.key}`, name, build, open);
  const [call, making] = [debate.standing(turn), debate.making(turn)];
  const redos = making.filter((row) => row.type === "checked").length - 1;
  const quotations = () => turn.quotes.map((quote) => h("div.quotation", quotationLine(quote)));
  return [
    turn.tools.map((action) => aside(`Its author ${action}.`)),
    turn.quotes.length > 0 && part(counted(turn.quotes.length, "quotation"), quotations),
    call && part("What its author could see", () => requestBlocks(debate, call), seen),
    call &&
      part(`How it was written${redos > 0 ? ` (${counted(redos, "redo")})` : ""}`, () =>
        making.map((row) => makingStep(debate, row)),
      ),
  ];
}

function makingStep(debate, row) {
  if (row.type !== "checked") {
    return fold(`making/${row.seq}`, callName(row), () => callDetail(debate, row));
  }
  return row.problems?.map((text) => h("p.notice.warn", text)) ?? aside("It passed its checks.");
}

export function gateOutcome({ answer }) {
  if (!answer) return "not answered";
  if (answer.automatic) return "answered automatically";
  return answer.redo ? "sent back" : answer.approve ? "approved" : "declined";
}

function gateCard(debate, gate) {
  const { edits = {}, deselect = {}, note = "", documents = [] } = gate.answer ?? {};
  const item = ({ id, label, text }) => {
    const [edited, dropped] = [Object.hasOwn(edits, id), Object.hasOwn(deselect, id)];
    const summary = [
      debate.itemTitle({ id, label }),
      " ",
      edited && badge("edited", "live"),
      dropped && badge("left out", "warn"),
    ];
    return fold(`item/${gate.key}/${id}`, summary, () => [
      dropped && deselect[id] && aside(`Left out because: ${deselect[id]}`),
      edited && [textBlock(debate.texts[edits[id]]), aside("As proposed:")],
      textBlock(debate.texts[text]),
    ]);
  };
  return h(
    "article.message.gate",
    h("header", h("b", "Question to the user"), badge(gateOutcome(gate)), permalink(debate, gate)),
    h("p.verbatim", gate.question),
    gate.warning && h("p.notice.warn", gate.warning),
    gate.items.map(item),
    note && h("p", h("b", "Note: "), note),
    documents.length > 0 && h("p", h("b", "Added: "), documents.join(", ")),
  );
}

export function messageView(debate, key) {
  const row = debate.messages.get(key);
  if (!row) return aside("This debate has no such message.");
  const at = debate.turns.indexOf(row);
  const beside = (turn, text) =>
    at >= 0 && turn && h("a", { href: debate.link("message", turn.key), "data-focus": text }, text);
  const links = h(
    "p.links",
    beside(debate.turns[at - 1], "← Previous turn"),
    beside(debate.turns[at + 1], "Next turn →"),
    !debate.shared && h("a", { href: debate.link("sequence", key) }, "Show in the sequence"),
  );
  return h("div.column", links, messageCard(debate, row, { seen: true }));
}
