import { expect, test } from 'vitest';
import { mysqlEffect, withExactArithmetic } from '../../lib/sql/mysql-text.ts';
import { postgresEffect } from '../../lib/sql/postgres-text.ts';

test.each([
  ["INSERT INTO notes VALUES ('it\\'s; COMMIT', \"; DROP\") -- ; COMMIT", 'stays'],
  ['# note; COMMIT\n(SELECT `a;begin` FROM t) UNION (SELECT 1);', 'stays'],
  ['SET @total = 1', 'stays'],
  ['rollback work to savepoint a', 'stays'],
  ['SELECT 1--1; COMMIT', 'ends'],
  ['/*!50000 TRUNCATE t */', 'ends'],
  ['SET @a = 1, @@session.`autocommit` := ON', 'ends'],
  ['CALL settle(); DROP TABLE t', 'ends'],
  ['CALL settle()', 'unknown'],
  ["EXECUTE IMMEDIATE 'COMMIT'", 'unknown'],
  ['SET STATEMENT max_statement_time = 1 FOR TRUNCATE t', 'unknown'],
])('on MySQL, %j %s', (sql, effect) => expect(mysqlEffect(sql)).toBe(effect));

test.each([
  ['DO $body$ BEGIN PERFORM 1; END $body$; DO $$ BEGIN NULL; END $$', 'stays'],
  ["SELECT E'\\'; COMMIT', CASE WHEN a THEN 1 END /* /* */ ; COMMIT */", 'stays'],
  ['TRUNCATE t; CREATE TABLE u (a int); ROLLBACK TO a', 'stays'],
  ["SELECT '\\'; COMMIT; SELECT ''", 'ends'],
  ['SELECT $1, a$$b; end; SELECT a$$b', 'ends'],
  ["/* a /* b */ */ PREPARE TRANSACTION 'x'", 'ends'],
])('on PostgreSQL, %j %s', (sql, effect) => expect(postgresEffect(sql)).toBe(effect));

test('a statement with megabytes of text is read', () => {
  const sql = `INSERT INTO t VALUES ('${'a\\\\;'.repeat(1_000_000)}'); COMMIT`;
  expect([mysqlEffect(sql), postgresEffect(sql)]).toEqual(['ends', 'ends']);
});

test('only a decimal in arithmetic is cast', () => {
  const sql = "UPDATE ?? SET a = a + ?, b = b + ?, c = c + ? / 3, d = '+ ?' WHERE code = ?";
  expect(withExactArithmetic(sql, ['t', '1.50', 'abc', '1', '007'], false)).toBe(
    sql.replace('a + ?', 'a +  CAST(? AS DECIMAL(65, 2))'),
  );
  expect(withExactArithmetic("SELECT '?', 1 + ?", ['1', 'abc'], false)).toBe("SELECT '?', 1 + ?");
});
