import { digest } from '../core/digest.ts';

/** Leaves room for the stack's name within Lambda's 64 characters. */
const MAX_LENGTH = 30;

/**
 * A RocketMQ group name as part of an AWS name. A name that AWS takes is kept. Any other is shortened and
 * gets `--` and a digest, which a kept name never has, so distinct groups have distinct names.
 */
export function awsName(group: string): string {
  if (group.length <= MAX_LENGTH && /^[A-Za-z0-9_]+(-[A-Za-z0-9_]+)*$/.test(group)) return group;
  return `${group.replace(/[^A-Za-z0-9_]/g, '_').slice(0, MAX_LENGTH - 12)}--${digest(group).slice(0, 10)}`;
}
