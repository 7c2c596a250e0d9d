import { BrokerError, hasProblem } from '../broker-error.ts';
import { inNamespace } from '../namespace.ts';
import { type Definition, definition } from './protocol.ts';

/**
 * How a proxy is told of a namespace. A hosted service reads it from a field of each request. An open-source proxy
 * ignores that field, so there it goes into the name, `shop%orders`, as Java clients put it.
 */
export interface Naming {
  /** For the field, or empty. */
  namespace: string;
  /** For the name, or empty. */
  prefix: string;
}

export const NO_NAMESPACE: Naming = { namespace: '', prefix: '' };

export const nameIn = ({ prefix }: Naming, name: string): string => inNamespace(prefix, name);

export function resourceIn(naming: Naming, name: string): Definition.Resource {
  return new definition.Resource().setName(nameIn(naming, name)).setResourceNamespace(naming.namespace);
}

const UNUSED: Naming = { namespace: 'splashdown-no-such-namespace', prefix: '' };
/** How often a failure that names no cause must repeat before it is taken for a refusal. */
const ROUNDS = 3;

/** Asks for the topic's route, and throws a `BrokerError` if there is none. */
type FindTopic = (naming: Naming) => Promise<unknown>;

/** No proxy says which kind it is. One that reads the field finds the topic in this namespace, and not in another. */
export async function chooseNaming(namespace: string, topic: string, find: FindTopic): Promise<Naming> {
  const [inField, inName] = [
    { namespace, prefix: '' },
    { namespace: '', prefix: namespace },
  ];
  const plainRefusal = await refusalOf(find, inField);
  if (!plainRefusal && (await readsField(find, inField))) return inField;

  const refusal = await refusalOf(find, inName);
  if (!refusal) return inName;
  if (!plainRefusal) {
    const hint = `It has ${topic} outside the namespace ${namespace}. If that is the one you want, remove namespace from the site.`;
    throw new BrokerError(refusal.problem, `${refusal.message}\n${hint}`);
  }
  if (refusal.problem === 'no-topic' || refusal.problem === plainRefusal.problem) throw refusal;
  throw new BrokerError(plainRefusal.problem, `${plainRefusal.message}\n${refusal.message}`);
}

async function readsField(find: FindTopic, inField: Naming): Promise<boolean> {
  for (let round = 0; round < ROUNDS; round++) {
    const refusal = await refusalOf(find, UNUSED);
    if (!refusal) return false;
    // Otherwise a broker that went down a moment ago would pass for a service that reads the field.
    await find(inField);
    if (refusal.problem !== 'failed') break;
  }
  return true;
}

async function refusalOf(find: FindTopic, naming: Naming): Promise<BrokerError | undefined> {
  try {
    await find(naming);
    return undefined;
  } catch (error) {
    if (hasProblem(error, 'no-topic', 'credentials', 'refused', 'failed')) return error;
    throw error;
  }
}
