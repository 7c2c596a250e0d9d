import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createBacklog, type Entry } from '../../../lib/local/aws/sqs/backlog.ts';

const step = fc.record({
  action: fc.constantFrom('add', 'add', 'hide', 'remove', 'wait'),
  pick: fc.nat(20),
  time: fc.integer({ min: 1, max: 20 }),
});

test('the backlog answers as a search through a plain list does', () => {
  const property = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
    const backlog = createBacklog();
    let list: (Entry & { until: number })[] = [];
    let now = 0;
    for (const [sequence, { action, pick, time }] of steps.entries()) {
      const chosen = list[pick % list.length];
      if (action === 'add') {
        list.push({ id: `${sequence}`, sequence, strand: `${pick % 3}`, expiresAt: now + 5 * time, until: 0 });
        backlog.add(list.at(-1));
      } else if (action === 'hide' && chosen) {
        chosen.until = now + time;
        backlog.hide(chosen, chosen.until);
      } else if (action === 'remove' && chosen) {
        list = list.filter((entry) => entry !== chosen);
        backlog.remove(chosen);
      } else now += time;

      backlog.advanceTo(now);
      list = list.filter(({ expiresAt }) => expiresAt > now);
      const hidden = list.filter(({ until }) => until > now);
      const open = list.find(({ strand }) => hidden.every((entry) => entry.strand !== strand));
      expect(backlog.nextStrand(3)).toEqual(list.filter(({ strand }) => strand === open?.strand).slice(0, 3));
      expect(backlog.visibleCount()).toBe(list.length - hidden.length);
      expect(backlog.nextVisibleAt() ?? Infinity).toBe(Math.min(...hidden.map(({ until }) => until)));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});
