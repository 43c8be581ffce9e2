import assert from 'node:assert/strict';
import { test } from 'node:test';

import type { Input } from 'celld:policy/validation@1.0.0';

import { validate } from './policy.js';

test('a large fleet is refused', () => {
  const input = { settings: '{"maxReplicas": 5}', kind: 'CelldFleet', object: '{"spec": {"replicas": 9}}' } as Input;
  assert.equal(validate(input)[0]?.field, 'spec.replicas');
});
