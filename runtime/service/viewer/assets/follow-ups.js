// What can follow a verdict: a question to its record, or a revisit with something new.
import { aside, fill, fold, h } from "../../../workspace/report/assets/dom.js";
import { Entries, form, labelled, picker, problemLine, uploads } from "./forms.js";
import { debateList } from "./listing.js";
import { startOnce } from "./server.js";

export function followUps(debate, signal) {
  const { id, parent, seats } = debate.result;
  // On an answer's page, the next question goes to the debate that it was about.
  const about = parent?.kind === "ask" ? parent.id : id;
  const path = `v1/debates/${encodeURIComponent(about)}`;
  const earlier = h("div");
  const folded = (lines) =>
    lines.length > 0 && fold(`follow-ups/${about}`, `Follow-ups (${lines.length})`, () => lines);
  debateList({ parent: about }, signal, folded).then(
    (list) => fill(earlier, list),
    (error) => fill(earlier, aside(error.message)),
  );
  const present = about === id ? seats.filter(({ dropped }) => !dropped) : [];
  const asking = about === id ? "Ask a question" : "Ask another question";
  return h(
    "div.follow-ups",
    fold(`ask/${id}`, asking, () => questionForm(`${path}/questions`, present)),
    about === id && fold(`revisit/${id}`, "Revisit it", () => revisitForm(`${path}/revisits`)),
    earlier,
  );
}

function questionForm(path, seats) {
  const [entries, problem] = [new Entries(path), problemLine()];
  const question = entries.bind("question", h("textarea", { rows: 2, required: true }));
  const who = picker([
    ["", "The record"],
    ...seats.map(({ name, title }) => [name, title || name]),
  ]);
  const body = () => ({ question: entries.get("question"), seat: who.value || null });
  return form(
    "column",
    problem,
    () => startOnce(path, body(), [entries]),
    labelled("Your question", question, "It is answered from the record, with checked citations."),
    seats.length > 0 && labelled("Who answers", entries.bind("seat", who)),
    problem,
    h("button.primary", "Ask"),
  );
}

function revisitForm(path) {
  const [entries, documents] = [new Entries(path), new Entries(`${path}/documents`)];
  const problem = problemLine();
  function start() {
    const body = {
      note: entries.get("note").trim() || null,
      documents: documents.get("files", []),
    };
    if (!body.note && !body.documents.length) throw new Error("Write a note, or add a document.");
    return startOnce(path, body, [entries, documents]);
  }
  return form(
    "column",
    problem,
    start,
    labelled(
      "What is new",
      entries.bind("note", h("textarea", { rows: 2 })),
      "A fact or an objection. The seats meet for one more round, and this verdict stays on record.",
    ),
    uploads(documents),
    problem,
    h("button.primary", "Reconvene the seats"),
  );
}
