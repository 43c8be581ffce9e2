// A capacity policy: one member for so many open WebSockets.

import type { Decision, Input } from 'celld:policy/capacity@1.0.0';

/** The plugin's `settings` in the operator's configuration. */
interface Settings {
  socketsPerMember: number;
}

function readSettings(json: string): Settings {
  const { socketsPerMember, ...others } = JSON.parse(json) as Partial<Settings>;
  if (Object.keys(others).length > 0) {
    throw new Error(`there is no setting ${Object.keys(others).join(' or ')}; use socketsPerMember`);
  }
  if (typeof socketsPerMember !== 'number' || socketsPerMember < 1) {
    throw new Error('set socketsPerMember to a number of at least 1');
  }
  return { socketsPerMember };
}

/** Runs once, when the plugin is loaded. */
export function checkSettings(json: string): void {
  readSettings(json);
}

/** The part of a member's `/state` that this policy reads. */
interface MemberState {
  node_load?: { host_websockets?: number };
}

/** Returns undefined unless every member reports, because a partial sum would look like less load. */
function countSockets(input: Input): number | undefined {
  const members = input.samples.filter((sample) => sample.controlled);
  let total = 0;
  for (const { runtime } of members) {
    const state = runtime.tag === 'ok' ? (JSON.parse(runtime.val.state) as MemberState) : undefined;
    const sockets = state?.node_load?.host_websockets;
    if (sockets === undefined) {
      return undefined;
    }
    total += sockets;
  }
  return members.length === input.applied ? total : undefined;
}

/** Returns a target. The operator moves toward it within the fleet's bounds, step and cooldowns. */
export function decide(input: Input): Decision {
  const { socketsPerMember } = readSettings(input.settings);
  const sockets = countSockets(input);
  if (sockets === undefined) {
    const message = 'Not every member reports its WebSockets';
    return { verdict: { tag: 'hold' }, reason: 'SocketsUnknown', message, save: false };
  }
  const members = Math.ceil(sockets / socketsPerMember);
  const message = `${sockets} WebSockets need ${members} members`;
  return { verdict: { tag: 'target', val: members }, reason: 'SizedToSockets', message, save: false };
}
