import assert from 'node:assert/strict';
import { test } from 'node:test';

import type { Input } from 'celld:policy/render@1.0.0';

import { render } from './policy.js';

test('Pods get the labels, and keep their own', () => {
  const workload = (labels: object): string => JSON.stringify({ spec: { template: { metadata: { labels } } } });
  const input = { settings: '{"labels": {"team": "web"}}', objects: [workload({ app: 'shop' })] } as Input;
  assert.deepEqual(render(input), [workload({ app: 'shop', team: 'web' })]);
});
