// The form that starts a debate, with its estimated cost.
import { aside, fill, fold, h } from "../../../workspace/report/assets/dom.js";
import { counted, figure, money, titled } from "../../../workspace/report/assets/format.js";
import { button, Entries, form, labelled, picker, problemLine, uploads } from "./forms.js";
import { ask, startOnce } from "./server.js";

const ESTIMATE_DELAY_MS = 600;

export async function startPage(page, signal) {
  const offer = await ask("v1/protocols", { signal });
  const [entries, documents] = [new Entries("start"), new Entries("start/documents")];
  const [about, options, problem] = [h("div"), h("div"), problemLine()];
  const estimate = h("p.estimate", { role: "status" });
  const chosen = () =>
    offer.protocols.find(({ name }) => name === entries.get("protocol")) ?? offer.protocols[0];
  const request = () => debateRequest(chosen(), entries, documents);
  let timer;

  function describe() {
    const protocol = chosen();
    const needs =
      protocol.documents > 0 && ` It needs at least ${counted(protocol.documents, "document")}.`;
    const modes = Object.entries(protocol.modes).map(([name, text]) => [
      name,
      `${titled(name)}: ${text}`,
    ]);
    const mode = entries.bind(`${protocol.name}/mode`, picker(modes), protocol.mode);
    fill(
      about,
      aside(protocol.summary.replaceAll("`", ""), needs),
      modes.length > 0 && labelled("Mode", mode),
      Object.entries(protocol.parameters)
        .filter(isList)
        .map((each) => listField(protocol, each, entries)),
    );
    fill(
      options,
      fold("options", "More options", () => moreOptions(offer, protocol, entries)),
    );
  }

  function changed() {
    clearTimeout(timer);
    timer = null;
    if (!entries.get("question").trim())
      return fill(estimate, "Write a question to see an estimate.");
    const mine = setTimeout(async () => {
      const text = await ask("v1/estimates", { body: request(), signal }).then(
        estimated,
        (error) => error.message,
      );
      if (mine === timer) fill(estimate, text);
    }, ESTIMATE_DELAY_MS);
    timer = mine;
  }

  function start() {
    const [{ name, documents: least }, body] = [chosen(), request()];
    if (body.documents.length < least)
      throw new Error(
        `${titled(name)} needs at least ${counted(least, "document")}. ` +
          "Add what the seats should read, or choose another protocol.",
      );
    return startOnce("v1/debates", body, [entries, documents]);
  }

  const protocols = picker(offer.protocols.map(({ name }) => [name, titled(name)]));
  entries.bind("protocol", protocols, chosen().name).addEventListener("input", describe);
  const node = form(
    "column",
    problem,
    start,
    h("h1", "New debate"),
    labelled("Question", entries.bind("question", h("textarea", { rows: 2, required: true }))),
    labelled("Protocol", protocols),
    about,
    uploads(documents),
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
  fill(page, node);
}

const isList = ([, parameter]) => Array.isArray(parameter.default);

const lines = (text) => text.split("\n").filter((line) => line.trim());

/** A list, such as the options to choose from, is part of the question and stands beside it. */
function listField(protocol, [name, { default: usual, help = "" }], entries) {
  const control = h("textarea", { rows: 2, placeholder: usual.join("\n") });
  const bound = entries.bind(`${protocol.name}/set/${name}`, control);
  return labelled(titled(name), bound, `${help} Write one a line.`);
}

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
    Object.entries(protocol.parameters)
      .filter((each) => !isList(each))
      .map(parameter),
  );
}

/** Parameters are sent as they were typed, and the server reads them as it does `--set`. */
function debateRequest(protocol, entries, documents) {
  const typed = Object.entries(protocol.parameters).map((parameter) => {
    const text = entries.get(`${protocol.name}/set/${parameter[0]}`);
    return [parameter[0], isList(parameter) ? lines(text) : text];
  });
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
    constraints: lines(entries.get("constraints")),
    parameters: Object.fromEntries(typed.filter(([, value]) => value.length > 0)),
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
