// Every turn in protocol order, with search and filters.
import { choice, h, paged } from "./dom.js";
import { counted } from "./format.js";
import { messageCard, unfound } from "./message.js";
import { plainText, textNodes } from "./text.js";

const TRANSCRIPT_KINDS = {
  all: ["Turns and gates", (row) => row.kind !== "cue" && row.kind !== "redo"],
  flagged: ["Flagged turns", (row) => row.problems?.length || unfound(row).length],
  cues: ["With the lead's cues", () => true],
};

/** Without the differences that a keyboard hides. Each character stays one, so offsets hold. */
const typable = (text) =>
  text
    .toLowerCase()
    .replace(/[‐‑‒–—−]/g, "-")
    .replace(/[‘’ʼ]/g, "'")
    .replace(/[“”„]/g, '"')
    .replace(/\s/g, " ");

/** All that a card says, folded or not. */
function wording(debate, row) {
  const text = (number) => plainText(debate.texts[number]);
  if (row.type === "message") return [text(row.text), ...(row.problems ?? [])].join("\n");
  const { note, edits = {}, deselect = {}, documents = [] } = row.answer ?? {};
  const items = row.items.flatMap((item) => [item.label, text(item.text)]);
  const answers = [note, ...Object.values(edits).map(text), ...Object.values(deselect)];
  return [row.question, row.warning, ...items, ...answers, ...documents].join("\n");
}

export function transcriptView(debate) {
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search",
    oninput: change,
  });
  const seats = [...debate.seats.keys()].map((name) => [name, debate.title(name)]);
  const seat = choice("Seat", [["", "All seats"], ...seats], change);
  const phases = debate.phases.map(({ id }) => [id, debate.phaseTitle(id)]);
  const phase = choice("Phase", [["", "All phases"], ...phases], change);
  const kinds = Object.entries(TRANSCRIPT_KINDS).map(([value, [text]]) => [value, text]);
  const kind = choice("Kind", kinds, change);
  const tally = h("p.quiet", { role: "status" });
  const cards = new Map();
  const list = paged(draw, 30);
  const controls = Object.entries({ search, seat, phase, kind });
  const asked = new URLSearchParams(location.hash.split("?")[1]);
  for (const [name, control] of controls) control.value = asked.get(name) ?? control.value;
  kind.value ||= "all";
  let sought = "";

  function change() {
    const chosen = controls
      .map(([name, { value }]) => [name, value])
      .filter(([name, value]) => value && !(name === "kind" && value === "all"));
    const query = chosen.length ? `?${new URLSearchParams(chosen)}` : "";
    history.replaceState(null, "", debate.link("transcript") + query);
    update();
  }

  function draw(row) {
    const stamp = `${row.seq} ${row.answer?.seq} ${debate.scrapped.length}`;
    if (!cards.has(stamp)) {
      const step = row.type === "phase_started";
      cards.set(stamp, step ? h("h2.step", debate.stepTitle(row)) : messageCard(debate, row));
    }
    if (sought) queueMicrotask(() => highlight(cards.get(stamp), sought));
    return cards.get(stamp);
  }

  function matches(row) {
    if (row.type !== "message" && row.type !== "gate_opened") return false;
    if (seat.value && row.sender !== seat.value && row.recipient !== seat.value) return false;
    if (phase.value && row.phase !== phase.value) return false;
    if (!TRANSCRIPT_KINDS[kind.value][1](row)) return false;
    return !sought || typable(wording(debate, row)).includes(sought);
  }

  function update() {
    sought = typable(search.value.trim());
    CSS.highlights?.set("found", new Highlight());
    // Parallel turns are journalled as they finish. Cues go before them, and all else after.
    const place = (row) => debate.order.get(row.key) ?? (/cue|redo/.test(row.kind) ? -1 : 1e9);
    const steps = debate.steps.map((step) => [step, step.rows.filter(matches)]);
    const shown = steps.filter(([, rows]) => rows.length);
    const items = shown.flatMap(([step, rows]) => [
      step,
      ...rows.sort((a, b) => place(a) - place(b)),
    ]);
    tally.textContent = counted(items.length - shown.length, "message");
    list.show(items);
  }

  update();
  const filters = h("div.filters", { role: "search" }, search, seat, phase, kind);
  return { node: h("div.column", filters, tally, list.node), update };
}

function highlight(card, sought) {
  for (const node of textNodes(card)) {
    const text = typable(node.data);
    if (text.length !== node.length) continue; // Its offsets no longer fit the original.
    for (let at = text.indexOf(sought); at >= 0; at = text.indexOf(sought, at + sought.length)) {
      const ends = { startOffset: at, endOffset: at + sought.length };
      const range = new StaticRange({ startContainer: node, endContainer: node, ...ends });
      CSS.highlights?.get("found").add(range);
    }
  }
}
