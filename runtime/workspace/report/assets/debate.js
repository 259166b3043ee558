// A debate as the views read it, built up from the server's view data (see view.py).
import { titled } from "./format.js";

const KEY_SUFFIX = /\/(?:(?:redo|try|round|tool)\d+|review)$/;

export class Debate {
  seq = 0;
  texts = [];
  rows = [];
  /** Each round of each phase that began, with the rows that fell in it. */
  steps = [];
  /** Cues, turns and gates, by key. */
  messages = new Map();
  /** Answered calls, by event number. */
  calls = new Map();
  /** Calls that were sent and have no outcome yet, by key. */
  pending = new Map();
  /** The number of each document's text, by its name. */
  sources = new Map();
  #byTurn = new Map();
  #indexed = -1;

  /** `base` begins the address of each of its views. */
  constructor(base = "") {
    this.base = base;
  }

  absorb({ seq, head, rows, texts }) {
    Object.assign(this, head, { seq, texts: this.texts.concat(texts) });
    for (const row of rows) this.#add(row);
    const taken = [...head.scrapped, ...head.transcript];
    this.order = new Map(taken.map((key, index) => [key, index]));
    this.turns = head.transcript.map((key) => this.messages.get(key)).filter(Boolean);
    this.seats = new Map(head.result.seats.map((seat, index) => [seat.name, { ...seat, index }]));
    return this;
  }

  #add(row) {
    this.rows.push(row);
    if (row.type === "phase_started") this.steps.push({ round: 1, take: 1, ...row, rows: [] });
    row.step = this.steps.at(-1);
    row.step?.rows.push(row);
    if (row.type === "message" || row.type === "gate_opened") this.messages.set(row.key, row);
    for (const [name, text] of Object.entries(row.sources ?? {})) this.sources.set(name, text);
    row.quotes?.forEach((quote, index) => {
      if (quote.source) quote.href = this.link("passage", `${row.key}/${index}`);
    });
    if (row.type === "gate" && this.messages.has(row.key)) this.messages.get(row.key).answer = row;
    if (row.type === "model_call") this.calls.set(row.seq, row);
    if (row.type === "call_reserved") this.pending.set(row.key, row);
    if (row.type === "model_call" || row.type === "call_failed") this.pending.delete(row.key);
    if (row.type === "concluded" || row.type === "run_resumed") this.pending.clear();
  }

  link(view, key) {
    const rest = key == null ? "" : `/${encodeURIComponent(key).replaceAll("%2F", "/")}`;
    return `#${this.base}${view}${rest}`;
  }

  title(seat) {
    return this.seats.get(seat)?.title || titled(seat);
  }

  /** A gate's item that is meant for one seat has that seat's name as its id. */
  itemTitle({ id, label }) {
    const seat = this.seats.get(id)?.title;
    return !seat || label.includes(seat) ? label : `${seat} · ${label}`;
  }

  phase(id) {
    return this.phases.find((phase) => phase.id === id) ?? { id };
  }

  phaseTitle(id) {
    return this.phase(id).title || titled(id);
  }

  stepTitle({ phase, round, take }) {
    const repeats = round > 1 || this.steps.some((step) => step.phase === phase && step.round > 1);
    const title = this.phaseTitle(phase) + (repeats ? `, round ${round}` : "");
    return take > 1 ? `${title} (second take)` : title;
  }

  /** The calls, tool uses and checks that went into a turn, in the order of the journal. */
  making(turn) {
    if (this.#indexed !== this.seq) {
      this.#indexed = this.seq;
      this.#byTurn.clear();
      for (const row of this.rows) {
        if (!["model_call", "call_failed", "tool_call", "checked"].includes(row.type)) continue;
        const key = this.turnKey(row.key);
        if (!this.#byTurn.has(key)) this.#byTurn.set(key, []);
        this.#byTurn.get(key).push(row);
      }
    }
    // DMs that were written in one call share the rows under their author's key.
    const joint = turn.key.replace(/\/to\/\w+$/, "");
    const shared = joint === turn.key ? [] : (this.#byTurn.get(this.turnKey(joint)) ?? []);
    return [...shared, ...(this.#byTurn.get(turn.key) ?? [])];
  }

  turnKey(key) {
    while (!this.messages.has(key) && KEY_SUFFIX.test(key)) key = key.replace(KEY_SUFFIX, "");
    return key;
  }

  /** The call that wrote the draft which stands. A redo that failed was never checked. */
  standing(turn) {
    const rows = this.making(turn);
    const checked = rows.findLast((row) => row.type === "checked")?.seq ?? Infinity;
    return rows.findLast(
      (row) => row.type === "model_call" && row.purpose !== "review" && row.seq < checked,
    );
  }

  /** A call's whole request, as pairs of text numbers: the label and the body. */
  request(call) {
    const pieces = [];
    for (let wanted = Infinity; wanted > 0; call = this.calls.get(call.base)) {
      if (wanted > call.shared) pieces.push(call.blocks.slice(0, wanted - call.shared));
      wanted = Math.min(wanted, call.shared);
    }
    return pieces.reverse().flat();
  }
}
