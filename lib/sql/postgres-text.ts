import { type Effect, gravestEffect, quotedBy, tokenizer } from './sql-text.ts';

/** Comments nest, and a pattern can follow that only to a fixed depth. */
const blockComment = (depth: number): string =>
  `/\\*(?:[^*/]|\\*(?!/)|/(?!\\*)${depth > 0 ? `|${blockComment(depth - 1)}` : ''})*\\*/`;

const tokensOf = tokenizer({
  comments: [blockComment(4), '--[^\\n\\r]*'],
  quoted: [
    `[eE](?:${quotedBy("'", { backslash: true })})+`,
    quotedBy("'"),
    quotedBy('"'),
    '(?<tag>\\$(?:[A-Za-z_\\x80-\\uffff][\\w\\x80-\\uffff]*)?\\$).*?\\k<tag>',
  ],
});

const ENDS = /^(BEGIN|START|COMMIT|END|ABORT|PREPARE TRANSACTION|ROLLBACK(?!( WORK| TRANSACTION)? TO\b))\b/;

/** PostgreSQL's DDL is transactional, and the server refuses a procedure that would end its caller's transaction. */
export function postgresEffect(sql: string): Effect {
  return gravestEffect(tokensOf(sql), (statement) => (ENDS.test(statement) ? 'ends' : 'stays'));
}
