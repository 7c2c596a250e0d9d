/** How a server's SQL is cut into words, as far as the guard needs to read it. */
export interface Syntax {
  /** Each is the source of a pattern. They are tried in order, before words and single characters. */
  comments: string[];
  quoted: string[];
}

export interface Token {
  text: string;
  at: number;
}

/** What a statement may do to the transaction that it runs in. A procedure's text is on the server, so it is `unknown`. */
export type Effect = 'stays' | 'unknown' | 'ends';

/** A run between two of these characters, in which a backslash may escape. A doubled quote reads as two runs. */
export function quotedBy(quote: string, { backslash = false } = {}): string {
  return backslash ? `${quote}[^${quote}\\\\]*(?:\\\\.[^${quote}\\\\]*)*${quote}` : `${quote}[^${quote}]*${quote}`;
}

/** Gives what reads SQL into its tokens, without the comments. */
export function tokenizer({ comments, quoted }: Syntax): (sql: string) => Token[] {
  const pattern = new RegExp(
    `(?<comment>${comments.join('|')})|${quoted.join('|')}|\\?+|[\\w$\\x80-\\uffff]+|\\S`,
    'gs',
  );
  return (sql) => {
    const tokens: Token[] = [];
    for (const match of sql.matchAll(pattern)) {
      if (match.groups?.comment === undefined) tokens.push({ text: match[0], at: match.index });
    }
    return tokens;
  };
}

/** The gravest effect among the statements. `effectOf` gets each in upper case, with a space between its tokens. */
export function gravestEffect(tokens: readonly Token[], effectOf: (statement: string) => Effect): Effect {
  const words = tokens.map(({ text }) => (text.includes(';') && text !== ';' ? "''" : text));
  const statements = words.join(' ').toUpperCase().split(';');
  const effects = statements.filter((statement) => statement.trim()).map((statement) => effectOf(statement.trim()));
  return (['ends', 'unknown'] as const).find((effect) => effects.includes(effect)) ?? 'stays';
}
