// Where the time and the money went.
import { aside, fold, h, paged, section, table } from "./dom.js";
import { duration, figure, money, total } from "./format.js";
import { callDetail, callName, purposeName, tokensIn } from "./request.js";
import { seatName } from "./seats.js";

const LONGEST_IDLE_SECONDS = 10;
const CALL_TONES = {
  turn: "Turn",
  redo: "Redo or second try",
  chore: "Other call or tool",
  failed: "Failed attempt",
};

export function callsView(debate) {
  // A failed attempt has the purpose of the call that was answered in the end.
  const purposes = new Map([...debate.calls.values()].map(({ key, purpose }) => [key, purpose]));
  const billed = debate.rows
    .filter((row) => row.type === "model_call" || row.type === "call_failed")
    .map((row) => ({ ...row, purpose: purposes.get(row.key) ?? "unanswered" }));
  if (!billed.length && !debate.pending.size) return aside("No model has been called.");
  const { parent } = debate.result;
  const { cache_savings: saved, unsettled } = debate.result.usage;
  const by = (field, title, name, order = []) => {
    const used = new Set(billed.map((row) => row[field]));
    const values = [...new Set([...order, ...used])].filter((value) => used.has(value));
    const lines = values.map((value) => [
      name(value),
      ...spendCells(billed.filter((row) => row[field] === value)),
    ]);
    const heads = [title, "Calls", "Tokens in", "Cached", "Tokens out", "Cost"];
    return table("figures", heads, [...lines, ["All", ...spendCells(billed)]]);
  };
  return [
    section(
      "Tokens and cost",
      parent?.kind === "fork" &&
        aside(
          `These count the ${figure(parent.reused_calls)} calls (${money(parent.reused_cost)}) that were reused from ${parent.id}.`,
        ),
      unsettled > 0 &&
        aside(`Up to ${money(unsettled)} more is unsettled: some attempts reported no usage.`),
      saved > 0 && aside(`The prompt cache saved ${money(saved)}.`),
      h(
        "div.pair",
        by("purpose", "Purpose", purposeName),
        by("phase", "Phase", (id) => debate.phaseTitle(id)),
        by("seat", "Seat", (name) => seatName(debate, name), debate.seats.keys()),
      ),
    ),
    timeline(debate),
  ];
}

/** A failed attempt counts only with the usage that it reported. */
function spendCells(rows) {
  const calls = rows.filter((row) => row.type === "model_call");
  const sent = total(rows, tokensIn);
  const cached = total(rows, (row) => row.usage.cache_read);
  return [
    figure(calls.length),
    figure(sent),
    sent ? `${Math.round((100 * cached) / sent)}%` : "–",
    figure(total(rows, (row) => row.usage.output)),
    money(calls.some((call) => call.cost == null) ? null : total(rows, (row) => row.cost)),
  ];
}

function callTone(row) {
  if (row.type === "call_failed" || row.failed) return "failed";
  if (row.purpose === "redo" || callName(row).endsWith("again")) return "redo";
  return row.purpose === "turn" ? "turn" : "chore";
}

/** Each call's place on a clock that leaves out long waits, such as a night spent at a gate. */
function placed(rows) {
  const spans = rows.map((row) => ({
    row,
    length: row.seconds ?? 0,
    start: row.at - (row.seconds ?? 0),
  }));
  spans.sort((a, b) => a.start - b.start);
  let [skipped, end] = [spans[0].start, 0];
  for (const span of spans) {
    skipped += Math.max(span.start - skipped - end - LONGEST_IDLE_SECONDS, 0);
    span.start -= skipped;
    end = Math.max(end, span.start + span.length);
  }
  return [spans, end || 1e-3];
}

function timeline(debate) {
  const ended = debate.rows.filter((row) =>
    ["model_call", "call_failed", "tool_call"].includes(row.type),
  );
  const [spans, end] = placed([...ended, ...debate.pending.values()]);
  const list = paged(({ row, start, length }) => {
    const bar = h(`span.bar.${callTone(row)}`, {
      "--start": start / end,
      "--length": length / end,
    });
    const what = h(
      "span.what",
      seatName(debate, row.seat),
      " ",
      h("span.quiet", `${debate.phaseTitle(row.phase)} · ${callName(row)}`),
    );
    const summary = [what, h("span.track", bar), h("span.quiet.took", duration(length))];
    return fold(`call/${row.seq}`, summary, () => callDetail(debate, row));
  }, 150);
  list.show(spans);
  const legend = Object.entries(CALL_TONES).map(([tone, text]) =>
    h("span", h(`span.swatch.${tone}`), text),
  );
  return section(
    "Timeline",
    aside(
      `The full width is ${duration(end)}. A wait with no call in flight is cut to ${LONGEST_IDLE_SECONDS} s.`,
    ),
    h("p.legend", legend),
    h("div.timeline", list.node),
  );
}
