"""One debate from blocking code. Run with `python examples/one_debate.py` and ANTHROPIC_API_KEY."""

import runtime

MIGRATION = """
ALTER TABLE orders ADD COLUMN region text NOT NULL DEFAULT 'eu';
CREATE INDEX orders_by_region ON orders (region);
"""

result = runtime.run_debate_sync(
    "judged",
    question="Can this PostgreSQL 16 migration run without blocking writes for long?",
    documents=runtime.Upload("migration.sql", MIGRATION.encode()),
    constraints="The table has 400 million rows.",
    parameters={"options": ["yes", "no"]},
    budget=5,
)
if result.verdict:
    print("Answer:", result.verdict.answer)
    print("Read:", result.folder / result.summary)
else:
    print(f"The debate is {result.status}. {result.reason}")
