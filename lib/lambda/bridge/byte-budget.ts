/** So small that all of a run's receives can hold as much at once. They never wait behind large ones. */
const SMALL_BYTES = 256 * 1024;

export interface Reservation {
  /** Corrects the estimate. It never waits, since the bytes are in memory by then. */
  resize(bytes: number): void;
  release(): void;
}

/** Bounds the bodies that a run's pumps hold between them. */
export interface ByteBudget {
  /** Waits its turn until the bytes fit, or no other large receive is under way. */
  reserve(bytes: number): Promise<Reservation>;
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
  function admit(): void {
    for (let next = waiting[0]; next && (large === 0 || held + next.bytes <= limit); next = waiting[0]) {
      waiting.shift();
      next.grant(take(next.bytes));
    }
  }

  return {
    reserve: (bytes) =>
      new Promise((grant) => {
        if (bytes <= SMALL_BYTES) return grant(take(bytes));
        waiting.push({ bytes, grant });
        admit();
      }),
  };
}
