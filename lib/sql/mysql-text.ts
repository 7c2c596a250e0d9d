import { type Effect, gravestEffect, quotedBy, type Token, tokenizer } from './sql-text.ts';

const tokensOf = tokenizer({
  // The server runs what is inside /*! … */, so only its opening counts as a comment.
  comments: ['/\\*M?!\\d*', '/\\*.*?\\*/', '(?:#|--(?=\\s|$))[^\\n]*'],
  quoted: [quotedBy("'", { backslash: true }), quotedBy('"', { backslash: true }), quotedBy('`')],
});

const STAYS =
  /^(\(|(SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH|VALUES|TABLE|DO|SHOW|EXPLAIN|DESC|DESCRIBE|SAVEPOINT|RELEASE|ROLLBACK( WORK)? TO|(CREATE( OR REPLACE)?|DROP) TEMPORARY TABLE|SET(?! (STATEMENT|PASSWORD|DEFAULT ROLE)\b|.*\bAUTOCOMMIT\W* =)|LOAD (DATA|XML))\b)/s;
/** These commit before they run, even if they then fail. */
const ENDS =
  /^(BEGIN(?! NOT ATOMIC)|START|COMMIT|ROLLBACK|XA|CREATE|ALTER|DROP(?! PREPARE)|RENAME|TRUNCATE|LOCK|GRANT|REVOKE|ANALYZE (TABLES?|LOCAL|NO_WRITE_TO_BINLOG)|CHECK|OPTIMIZE|REPAIR|FLUSH|RESET|SET(?! STATEMENT))\b/;

export function mysqlEffect(sql: string): Effect {
  return gravestEffect(tokensOf(sql), (statement) => {
    if (STAYS.test(statement)) return 'stays';
    return ENDS.test(statement) ? 'ends' : 'unknown';
  });
}

/** Within what DECIMAL holds. */
const DECIMAL = /^[-+]?\d{1,35}(?:\.(\d{1,30}))?$/;

/**
 * MySQL does arithmetic on text in doubles, so `balance + '0.01'` can change the balance's last digits. This casts
 * each parameter that is a decimal and stands next to `+`, `-` or `*`. A prepared statement's numbers are doubles too.
 */
export function withExactArithmetic(sql: string, values: unknown, prepared: boolean): string {
  const tokens = tokensOf(sql);
  // A decimal comes back as text, which a SELECT that was given a number does not expect.
  const doubles = prepared && /^(INSERT|UPDATE|REPLACE|DELETE)$/i.test(tokens[0]?.text ?? '');
  let exact = sql;
  for (const { first, last, value } of parametersOf(tokens, values).reverse()) {
    const inexact =
      typeof value === 'string' || (typeof value === 'bigint' ? prepared : typeof value === 'number' && doubles);
    const decimal = inexact && DECIMAL.exec(String(value));
    const neighbours = [tokens[first - 1]?.text, tokens[last + 1]?.text];
    // A decimal quotient has only four more places than its dividend, which may be fewer than a double has.
    if (!decimal || neighbours.includes('/') || !neighbours.some((text) => /^[-+*]$/.test(text ?? ''))) continue;
    const [start, end] = [tokens[first], tokens[last]] as [Token, Token];
    const after = end.at + end.text.length;
    const cast = ` CAST(${sql.slice(start.at, after)} AS DECIMAL(65, ${decimal[1]?.length ?? 0}))`;
    exact = exact.slice(0, start.at) + cast + exact.slice(after);
  }
  return exact;
}

/** A placeholder's first and last token, and its value. */
interface Parameter {
  first: number;
  last: number;
  value: unknown;
}

function parametersOf(tokens: readonly Token[], values: unknown): Parameter[] {
  const places = (mark: RegExp): number[] => tokens.flatMap(({ text }, at) => (mark.test(text) ? [at] : []));
  if (values instanceof Object && !Array.isArray(values)) {
    return places(/^:$/).map((at) => ({
      first: at,
      last: at + 1,
      value: Reflect.get(values, tokens[at + 1]?.text ?? ''),
    }));
  }
  const list = Array.isArray(values) ? values : [values];
  const marks = places(/^\?\??$/);
  // Versions of mysql2 differ on whether a "?" in quotes takes a value, and then nothing can be matched.
  if (marks.length !== list.length) return [];
  return marks.map((at, nth) => ({ first: at, last: at, value: tokens[at]?.text === '?' ? list[nth] : undefined }));
}
