/** So small that all of a run's batches can hold as much at once. They never wait behind large ones. */
const SMALL_BYTES = 64 * 1024;

export interface Reservation {
  /** Corrects the estimate. It never waits, since the bytes are in memory by then. */
  resize(bytes: number): void;
  release(): void;
}

/** Bounds the bodies that a run's pumps hold between them. */
export interface ByteBudget {
  /** Waits its turn until the bytes fit, or no other large batch is under way. */
  reserve(bytes: number): Promise<Reservation>;
  /** Gives nothing where `reserve` would wait. */
  tryReserve(bytes: number): Reservation | undefined;
}

export function createByteBudget(limit: number): ByteBudget {
  const waiting: { bytes: number; grant(reservation: Reservation): void }[] = [];
  let held = 0;
  let large = 0;

  function take(estimate: number): Reservation {
    let bytes = 0;
    const resize = (size: number): void => {
      held += size - bytes;
      large += Number(size > SMALL_BYTES) - Number(bytes > SMALL_BYTES);
      bytes = size;
    };
    resize(estimate);
    const resizeAndAdmit = (size: number): void => {
      resize(size);
      admit();
    };
    return { resize: resizeAndAdmit, release: () => resizeAndAdmit(0) };
  }
  const fits = (bytes: number): boolean => large === 0 || held + bytes <= limit;
  function admit(): void {
    for (let next = waiting[0]; next && fits(next.bytes); next = waiting[0]) {
      waiting.shift();
      next.grant(take(next.bytes));
    }
  }
  const tryReserve: ByteBudget['tryReserve'] = (bytes) =>
    bytes <= SMALL_BYTES || (waiting.length === 0 && fits(bytes)) ? take(bytes) : undefined;

  return {
    tryReserve,
    reserve: async (bytes) => tryReserve(bytes) ?? new Promise((grant) => waiting.push({ bytes, grant })),
  };
}
