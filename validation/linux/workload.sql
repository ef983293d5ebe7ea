-- Inserts, indexes, joins and updates a database in a file, with both kinds of journal.
CREATE TABLE item (id INTEGER PRIMARY KEY, kind INTEGER, weight REAL, name TEXT);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 20000)
INSERT INTO item SELECT n, n * 7919 % 101, n * 0.37, printf('%08x', n * 2654435761 % 4294967296) FROM counter;
CREATE INDEX by_name ON item (name);
SELECT kind, count(*), round(avg(weight), 3), min(name) FROM item GROUP BY kind ORDER BY 4 LIMIT 5;
PRAGMA journal_mode = WAL;
PRAGMA mmap_size = 100000000;
BEGIN;
UPDATE item SET weight = weight * 2, name = upper(name) WHERE kind % 3 = 0;
DELETE FROM item WHERE id % 10 = 0;
COMMIT;
SELECT count(*), sum(a.kind) FROM item a JOIN item b ON b.id = a.id * 3 WHERE a.name < b.name;
VACUUM;
PRAGMA integrity_check;
