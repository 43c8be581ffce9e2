import assert from 'node:assert/strict';
import { test } from 'node:test';

import type { Input, Runtime, Sample } from 'celld:policy/capacity@1.0.0';

import { decide } from './policy.js';

function member(sockets: number): Sample {
  const runtime = { state: JSON.stringify({ node_load: { host_websockets: sockets } }) } as Runtime;
  const usage = { tag: 'err', val: 'not measured' } as const;
  return { name: 'shop-0', ready: true, controlled: true, usage, runtime: { tag: 'ok', val: runtime } };
}

test('the count follows the sockets of all members', () => {
  const input = { settings: '{"socketsPerMember": 100}', applied: 2, samples: [member(250), member(200)] } as Input;
  assert.deepEqual(decide(input).verdict, { tag: 'target', val: 5 });
  assert.deepEqual(decide({ ...input, applied: 3 }).verdict, { tag: 'hold' });
});
