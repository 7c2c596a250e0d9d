/** The broker's five-digit status codes. */
export const CODES = {
  illegalTag: 40004,
  illegalKey: 40005,
  illegalMessageGroup: 40006,
  illegalProperty: 40007,
  illegalDeliveryTime: 40012,
  expiredHandle: 40013,
  wrongType: 40014,
  noTopic: 40402,
  noGroup: 40403,
  bodyTooLarge: 41301,
  emptyBody: 41302,
  propertiesTooLarge: 43101,
  internal: 50001,
} as const;

export class StatusError extends Error {
  readonly code: number;

  constructor(kind: keyof typeof CODES, message: string) {
    super(message);
    this.code = CODES[kind];
  }
}
