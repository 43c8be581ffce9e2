// A validation policy: runs beside the built-in, and bounds the size of fleets.

import type { Finding, Input } from 'celld:policy/validation@1.0.0';

/** The plugin's `settings` in the operator's configuration. */
interface Settings {
  maxReplicas: number;
}

function readSettings(json: string): Settings {
  const { maxReplicas, ...others } = JSON.parse(json) as Partial<Settings>;
  if (Object.keys(others).length > 0) {
    throw new Error(`there is no setting ${Object.keys(others).join(' or ')}; use maxReplicas`);
  }
  if (typeof maxReplicas !== 'number' || maxReplicas < 1) {
    throw new Error('set maxReplicas to a number of at least 1');
  }
  return { maxReplicas };
}

/** Runs once, when the plugin is loaded. */
export function checkSettings(json: string): void {
  readSettings(json);
}

/** The part of a fleet that this policy reads. */
interface Fleet {
  spec: { replicas: number };
}

/** Returns every fault of the object. */
export function validate(input: Input): Finding[] {
  const { maxReplicas } = readSettings(input.settings);
  if (input.kind !== 'CelldFleet' || (JSON.parse(input.object) as Fleet).spec.replicas <= maxReplicas) {
    return [];
  }
  return [
    {
      severity: 'error',
      field: 'spec.replicas',
      key: 'house.replicas.tooMany',
      params: [['max', String(maxReplicas)]],
      message: 'the fleet is too large',
      remedy: `use at most ${maxReplicas}`,
    },
  ];
}
