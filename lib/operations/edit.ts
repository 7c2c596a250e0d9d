import { digestBytes } from '../core/digest.ts';
import { MAX_BODY_BYTES } from '../core/envelope.ts';
import { InputError } from '../core/errors.ts';
import { withEdit } from '../core/ticket-actions.ts';
import type { TicketRef } from '../core/ticket-selection.ts';
import { validate } from '../topology/validation.ts';
import { bodySchema } from './requests.ts';
import type { Body } from './results.ts';
import { readTicket } from './show.ts';
import type { Stage } from './stage.ts';
import { act } from './ticket-actions.ts';
import { ownerNamed } from './ticket-owner.ts';

export async function edit(stage: Stage, ticket: TicketRef, body: Body): Promise<{ key: string }> {
  const { bodies } = stage.stores;
  const held = await readTicket(stage, ticket);
  const refuse = (cause: string): InputError => new InputError(`Ticket ${held.id} was not edited. ${cause}`);
  const bytes = await bodies.read(validate('The body', bodySchema, body));
  if (bytes.length > MAX_BODY_BYTES) throw refuse(`The body has ${bytes.length} bytes, and the limit is 4 MiB.`);
  const reading = await ownerNamed(stage, held.group).readEdit(held, bytes);
  if ('problem' in reading) throw refuse(reading.problem);

  const stored = await stage.stores.held.storeBody(held.group, held.id, bytes);
  const edited = { body: stored, bodyDigest: digestBytes(bytes) };
  const acted = await act(stage, held, (current, signature) => withEdit(current, edited, reading.key, signature));
  if (typeof acted === 'object') throw refuse(acted.skipped);
  return { key: reading.key };
}
