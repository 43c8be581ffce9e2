// A healing policy: frees a Pod that is stuck on a lost node, and never replaces a disk.
//
// It runs in place of the built-in policy, so a fleet gets only the repairs that are written here.

import type { Decision, Input } from 'celld:policy/healing@1.0.0';

/** The plugin's `settings` in the operator's configuration. */
interface Settings {
  /** How long past its grace period a Pod may be terminating. The guard demands at least two minutes. */
  forceDeleteAfterMinutes: number;
}

function readSettings(json: string): Settings {
  const { forceDeleteAfterMinutes, ...others } = JSON.parse(json) as Partial<Settings>;
  if (Object.keys(others).length > 0) {
    throw new Error(`there is no setting ${Object.keys(others).join(' or ')}; use forceDeleteAfterMinutes`);
  }
  if (typeof forceDeleteAfterMinutes !== 'number' || forceDeleteAfterMinutes < 2) {
    throw new Error('set forceDeleteAfterMinutes to a number of at least 2');
  }
  return { forceDeleteAfterMinutes };
}

/** Runs once, when the plugin is loaded. */
export function checkSettings(json: string): void {
  readSettings(json);
}

/** Returns at most one repair. The operator's guard checks it before anything is deleted. */
export function decide(input: Input): Decision {
  const delay = BigInt(Math.ceil(readSettings(input.settings).forceDeleteAfterMinutes * 60_000));
  let nextCall: bigint | undefined;
  for (const { name, ordinal, pod } of input.members) {
    if (pod?.deletionDue === undefined || pod.forceDeleted) {
      continue;
    }
    const due = pod.deletionDue + delay;
    if (input.now > due) {
      const message = `Force-deleted Pod ${name}: its node has not confirmed termination`;
      return { verdict: { tag: 'force-delete', val: ordinal }, reason: 'MemberForceDeleted', message };
    }
    if (nextCall === undefined || due < nextCall) {
      nextCall = due;
    }
  }
  if (nextCall === undefined) {
    return { verdict: { tag: 'nothing' }, reason: 'NothingToHeal', message: '' };
  }
  return { verdict: { tag: 'wait-until', val: nextCall + 1n }, reason: 'MemberTerminating', message: '' };
}
