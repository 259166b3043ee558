// An open gate as a form. What it offers decides which controls it has.
import { fold, h } from "../../../workspace/report/assets/dom.js";
import { counted } from "../../../workspace/report/assets/format.js";
import { textBlock } from "../../../workspace/report/assets/text.js";
import { attempt, button, Entries, form, labelled, picker, problemLine, uploads } from "./forms.js";

/** A gate's question can end in a numbered list of the lead's own. */
const LEADS_QUESTIONS = /\n\n.*:\n1\. /;

/** `unsent` keeps what has been written, by gate, until `submit` says that it was accepted. */
export function gateForm(debate, unsent, submit) {
  const { gate, id } = debate.result;
  const opened = debate.rows.findLast((row) => row.type === "gate_opened" && row.id === gate.id);
  const [entries, documents] = [
    new Entries(`${id}/${gate.id}`),
    new Entries(`${id}/${gate.id}/documents`),
  ];
  const offers = (what) => gate.offers.includes(what);
  const problem = problemLine();
  const [question, asked] = gate.question.split(LEADS_QUESTIONS);

  function item({ id, text, options }, index) {
    const label = debate.itemTitle(gate.items[index]);
    const editor = options.length
      ? picker(options.map((each) => [each, each]))
      : h("textarea", { rows: 4 });
    editor.setAttribute("aria-label", `Text of ${label}`);
    const reason = h("input.reason", {
      placeholder: "Why leave it out? (optional)",
      "aria-label": `Why leave out ${label}`,
    });
    const keep = entries.bind(`keep/${id}`, h("input", { type: "checkbox" }), true);
    return h(
      "div.item",
      offers("deselect") ? h("label", keep, h("b", label)) : h("b", label),
      offers("edits")
        ? entries.bind(`edit/${id}`, editor, text)
        : textBlock(debate.texts[opened.items[index].text]),
      offers("deselect") && entries.bind(`why/${id}`, reason),
    );
  }

  function asFilled() {
    const dropped = gate.items.filter(({ id }) => !entries.get(`keep/${id}`, true));
    const edited = gate.items.filter(
      (each) => !dropped.includes(each) && entries.get(`edit/${each.id}`, each.text) !== each.text,
    );
    return {
      edits: Object.fromEntries(edited.map(({ id }) => [id, entries.get(`edit/${id}`)])),
      deselect: Object.fromEntries(dropped.map(({ id }) => [id, entries.get(`why/${id}`)])),
      uploads: documents.get("files", []),
    };
  }

  /** The edits and the items left out, each as a label and a text. */
  function changes() {
    const { edits, deselect } = asFilled();
    return gate.items.flatMap((each) => {
      const label = debate.itemTitle(each);
      if (Object.hasOwn(deselect, each.id)) return [[`Left out: ${label}`, deselect[each.id]]];
      return Object.hasOwn(edits, each.id) ? [[label, edits[each.id]]] : [];
    });
  }

  entries.onchange = documents.onchange = () => {
    const files = documents.get("files", []).map(({ name }) => name);
    const others = [
      ["Note", entries.get("note").trim()],
      ["Documents", files.join(", ")],
    ];
    unsent.set(gate.id, [...changes(), ...others.filter(([, text]) => text)]);
  };

  const answer = (fields) =>
    submit({ gate: gate.id, note: entries.get("note").trim(), ...fields }, () => {
      for (const each of [entries, documents]) each.forget();
      unsent.set(gate.id, []);
      scrollTo(0, 0);
    });

  function goOn() {
    const filled = asFilled();
    // The server would take that as a refusal to give any, and end the debate.
    if (offers("documents") && filled.uploads.length < debate.missingDocuments)
      throw new Error(`Add ${counted(debate.missingDocuments, "document")} first, or decline.`);
    return answer(filled);
  }

  function redo() {
    const lost = changes().map(([label]) => label);
    const warning =
      `A new proposal replaces this one, and these changes of yours:\n\n${lost.join("\n")}\n\n` +
      "Only your note guides it. Have it written again?";
    return (!lost.length || confirm(warning)) && answer({ redo: true });
  }

  const decline = () => confirm("End this debate for good?") && answer({ approve: false });
  const act = (text, work) => button(text, () => attempt(node, problem, work));
  const behind = ({ id, label, text }) =>
    fold(`behind/${id}`, label, () =>
      textBlock(debate.texts[text], debate.messages.get(id)?.quotes),
    );
  const node = form(
    "asking",
    problem,
    goOn,
    h("h2", "The debate is waiting for you"),
    h("p.verbatim", question),
    gate.warning && h("p.notice.warn", gate.warning),
    opened.turns.length > 0 &&
      fold(`behind/${gate.id}`, "Read the turns behind this", () => opened.turns.map(behind)),
    h("div.pair", gate.items.map(item)),
    offers("documents") && uploads(documents),
    asked && leadsQuestions(asked),
    labelled(
      "Note",
      entries.bind("note", h("textarea", { rows: 1 })),
      `${asked ? "Answer what you can, by number." : "Optional."} Every later turn gets it.`,
    ),
    problem,
    h(
      "div.actions",
      h("button.primary", "Continue"),
      offers("redo") && act("Have it written again", redo),
      act("Decline", decline),
    ),
  );
  return node;
}

function leadsQuestions(numbered) {
  const questions = numbered.split(/\n\d+\. /).map((text) => h("li", { dir: "auto" }, text));
  return h("div.field", h("b", "The lead asks you"), h("ol", questions));
}

/** What was written in this tab for gates that somebody answered first. */
export function unsentAnswers(debate, unsent) {
  const notice = ({ id }) => {
    const dismiss = button("Discard", () => {
      unsent.set(id, []);
      node.remove();
    });
    const node = h(
      "div.notice.warn.unsent",
      h(
        "p",
        "A gate was already answered, probably in another tab. What you wrote for it here is below.",
      ),
      unsent
        .get(id)
        .map(([label, text]) => [h("b", label), h("p.verbatim", { dir: "auto" }, text)]),
      dismiss,
    );
    return node;
  };
  const answered = debate.rows.filter((row) => row.type === "gate_opened" && row.answer);
  return answered.filter(({ id }) => unsent.get(id, []).length > 0).map(notice);
}
