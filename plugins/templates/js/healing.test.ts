import assert from 'node:assert/strict';
import { test } from 'node:test';

import type { Input, Pod } from 'celld:policy/healing@1.0.0';

import { decide } from './policy.js';

test('a stuck Pod is freed only after the delay', () => {
  const member = { name: 'shop-2', ordinal: 2, pod: { deletionDue: 0n, forceDeleted: false } as Pod };
  const input = { settings: '{"forceDeleteAfterMinutes": 5}', now: 60_000n, members: [member] } as Input;
  assert.equal(decide(input).verdict.tag, 'wait-until');
  assert.deepEqual(decide({ ...input, now: 360_000n }).verdict, { tag: 'force-delete', val: 2 });
});
