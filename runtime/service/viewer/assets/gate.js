// An open gate as a form. What it offers decides which controls it has.
import { fold, h } from "../../../workspace/report/assets/dom.js";
import { textBlock } from "../../../workspace/report/assets/text.js";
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

export function gateForm(debate, submit) {
  const { gate, id } = debate.result;
  const opened = debate.rows.findLast((row) => row.type === "gate_opened" && row.id === gate.id);
  const [entries, documents] = [
    new Entries(`${id}/${gate.id}`),
    new Entries(`${id}/${gate.id}/documents`),
  ];
  const offers = (what) => gate.offers.includes(what);
  const problem = problemLine();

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
      documents: Object.fromEntries(
        documents.get("files", []).map(({ name, text }) => [name, text]),
      ),
    };
  }

  const answer = (fields) =>
    attempt(form, problem, async () => {
      await submit({ gate: gate.id, note: entries.get("note").trim(), ...fields });
      for (const each of [entries, documents]) each.forget();
      scrollTo(0, 0);
    });
  const decline = () => confirm("End this debate for good?") && answer({ approve: false });
  const behind = ({ id, label, text }) =>
    fold(`behind/${id}`, label, () =>
      textBlock(debate.texts[text], debate.messages.get(id)?.quotes),
    );
  const form = h(
    "form.asking",
    { onsubmit: onSubmit(() => answer(asFilled())) },
    h("h2", "The debate is waiting for you"),
    h("p.verbatim", gate.question),
    gate.warning && h("p.notice.warn", gate.warning),
    opened.turns.length > 0 &&
      fold(`behind/${gate.id}`, "Read the turns behind this", () => opened.turns.map(behind)),
    h("div.pair", gate.items.map(item)),
    offers("documents") && uploads(documents, asText),
    labelled(
      "Note",
      entries.bind("note", h("textarea", { rows: 1 })),
      "Optional. Every later turn gets it.",
    ),
    problem,
    h(
      "div.actions",
      h("button.primary", "Continue"),
      offers("redo") && button("Have it written again", () => answer({ redo: true })),
      button("Decline", decline),
    ),
  );
  return form;
}

/** A gate takes documents only as text. */
async function asText(file) {
  const text = await file.text();
  if (!/^%PDF-|[\0\uFFFD]/.test(text)) return { text };
  throw new Error(`${file.name} is not UTF-8 text. Other files can be given when a debate starts.`);
}
