-- Moves orders to a table with a wider id. The application inserts about 50 orders a second.
BEGIN;
CREATE TABLE orders_new (id bigint PRIMARY KEY, customer_id bigint NOT NULL, total_cents integer NOT NULL);
INSERT INTO orders_new SELECT id, customer_id, total_cents FROM orders;  -- takes about 90 seconds
DROP TABLE orders;
ALTER TABLE orders_new RENAME TO orders;
COMMIT;
