// The form that starts a debate, with its estimated cost.
import { aside, fill, fold, h } from "../../../workspace/report/assets/dom.js";
import { counted, figure, money, titled } from "../../../workspace/report/assets/format.js";
import {
  attempt,
  button,
  Entries,
  labelled,
  onSubmit,
  picker,
  problemLine,
  uploads,
} from "./forms.js";
import { ask } from "./server.js";

const ESTIMATE_DELAY_MS = 600;

export async function startPage(page, signal) {
  const offer = await ask("v1/protocols", { signal });
  const [entries, documents] = [new Entries("start"), new Entries("start/documents")];
  const [about, options, problem] = [h("div"), h("div"), problemLine()];
  const estimate = h("p.estimate", { role: "status" });
  const chosen = () =>
    offer.protocols.find(({ name }) => name === entries.get("protocol")) ?? offer.protocols[0];
  const request = () => debateRequest(chosen(), entries, documents);
  let [timer, retryKey] = [];

  function describe() {
    const protocol = chosen();
    const needs =
      protocol.documents > 0 && ` It needs at least ${counted(protocol.documents, "document")}.`;
    const modes = Object.entries(protocol.modes).map(([name, text]) => [
      name,
      `${titled(name)}: ${text}`,
    ]);
    const mode = entries.bind(`${protocol.name}/mode`, picker(modes), protocol.mode);
    fill(about, aside(protocol.summary, needs), modes.length > 0 && labelled("Mode", mode));
    fill(
      options,
      fold("options", "More options", () => moreOptions(offer, protocol, entries)),
    );
  }

  function changed() {
    // Sending the same form twice, after a lost reply, must not start two debates.
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    retryKey = key;
    clearTimeout(timer);
    if (!entries.get("question").trim())
      return fill(estimate, "Write a question to see an estimate.");
    timer = setTimeout(async () => {
      const text = await ask("v1/estimates", { body: request(), signal }).then(
        estimated,
        (error) => error.message,
      );
      if (key === retryKey) fill(estimate, text);
    }, ESTIMATE_DELAY_MS);
  }

  async function start() {
    const { id } = await ask("v1/debates", {
      body: request(),
      headers: { "Idempotency-Key": retryKey },
    });
    for (const each of [entries, documents]) each.forget();
    location.hash = `debates/${id}/verdict`;
  }

  const protocols = picker(offer.protocols.map(({ name }) => [name, titled(name)]));
  entries.bind("protocol", protocols, chosen().name).addEventListener("input", describe);
  const form = h(
    "form.column",
    { onsubmit: onSubmit(() => attempt(form, problem, start)) },
    h("h1", "New debate"),
    labelled("Question", entries.bind("question", h("textarea", { rows: 2, required: true }))),
    labelled("Protocol", protocols),
    about,
    uploads(documents, asBase64),
    casesField(entries),
    labelled(
      "Constraints",
      entries.bind("constraints", h("textarea", { rows: 2 })),
      "Facts that no seat may argue against, one a line.",
    ),
    options,
    estimate,
    problem,
    h("button.primary", "Start the debate"),
  );
  entries.onchange = documents.onchange = changed;
  describe();
  changed();
  fill(page, form);
}

/** The server decodes every kind of file, so each is sent as it is. */
const asBase64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ base64: reader.result.split("base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });

function casesField(entries) {
  const list = h("div");
  const ids = () => entries.get("cases", []);
  const keep = (next) => {
    entries.set("cases", next);
    return fill(list, next.map(one));
  };
  const one = (id, index) => {
    const part = (name, tag, placeholder) =>
      entries.bind(
        `case/${id}/${name}`,
        h(tag, { placeholder, required: true, "aria-label": `Case ${index + 1}: ${placeholder}` }),
      );
    const remove = button("Remove", () => keep(ids().filter((other) => other !== id)));
    return h(
      "div.case",
      part("name", "input", "Name"),
      remove,
      part("context", "textarea", "Context and specifics"),
    );
  };
  const add = () => keep([...ids(), Date.now()]).lastChild.firstChild.focus();
  return h(
    "div.field",
    h("b", "Cases"),
    aside(
      "Concrete situations that every position must work through. The lead drafts any that the protocol needs.",
    ),
    fill(list, ids().map(one)),
    button("Add a case", add),
  );
}

function moreOptions(offer, protocol, entries) {
  const parameter = ([name, { default: usual, help, min, max }]) => {
    const control =
      typeof usual === "boolean"
        ? picker([
            ["", "Default"],
            ["true", "Yes"],
            ["false", "No"],
          ])
        : h("input", {
            type: typeof usual === "number" ? "number" : "text",
            min,
            max,
            placeholder: `${usual}`,
          });
    return labelled(titled(name), entries.bind(`${protocol.name}/set/${name}`, control), help);
  };
  const gates = picker([
    ["pause", "Stop and ask me"],
    ["auto", "Take the proposal as it is"],
  ]);
  const models = picker([["", "The server's choice"], ...offer.models.map((spec) => [spec, spec])]);
  const budget = h("input", {
    type: "number",
    min: 0,
    max: offer.budget,
    step: "any",
    placeholder: offer.budget,
  });
  return h(
    "div.options",
    labelled("At each gate", entries.bind("gates", gates, "pause")),
    labelled("Budget in US dollars", entries.bind("budget", budget)),
    offer.models.length > 1 && labelled("Model", entries.bind("model", models)),
    Object.entries(protocol.parameters).map(parameter),
  );
}

/** Parameters are sent as they were typed, and the server reads them as it does `--set`. */
function debateRequest(protocol, entries, documents) {
  const typed = Object.keys(protocol.parameters).map((name) => [
    name,
    entries.get(`${protocol.name}/set/${name}`),
  ]);
  const cases = entries.get("cases", []).map((id) => ({
    name: entries.get(`case/${id}/name`),
    context: entries.get(`case/${id}/context`),
  }));
  return {
    protocol: protocol.name,
    mode: entries.get(`${protocol.name}/mode`, protocol.mode) || null,
    question: entries.get("question"),
    documents: documents.get("files", []),
    cases: cases.filter(({ name, context }) => name && context),
    constraints: entries
      .get("constraints")
      .split("\n")
      .filter((line) => line.trim()),
    parameters: Object.fromEntries(typed.filter(([, value]) => value !== "")),
    gates: entries.get("gates", "pause"),
    budget: entries.get("budget") === "" ? null : Number(entries.get("budget")),
    model: entries.get("model") || null,
  };
}

function estimated({ turns, tokens, cost, budget }) {
  const [least, most] = tokens.map((count) => figure(Number(count.toPrecision(2))));
  const price = !cost
    ? "Price unknown"
    : cost[1]
      ? `About ${money(cost[0])} to ${money(cost[1])}`
      : "No cost";
  const stops = cost?.[1] > budget && ` It would pause at its budget of ${money(budget)}.`;
  return [
    h("b", price),
    ` for up to ${counted(turns, "turn")} and ${least} to ${most} tokens.`,
    stops,
  ];
}
