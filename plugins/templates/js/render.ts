// A render stage: follows the built-in, and adds labels to the members' Pods.

import type { Input } from 'celld:policy/render@1.0.0';

/** The plugin's `settings` in the operator's configuration. */
interface Settings {
  labels: Record<string, string>;
}

function readSettings(json: string): Settings {
  const { labels, ...others } = JSON.parse(json) as Partial<Settings>;
  if (Object.keys(others).length > 0) {
    throw new Error(`there is no setting ${Object.keys(others).join(' or ')}; use labels`);
  }
  if (typeof labels !== 'object' || Object.values(labels).some((value) => typeof value !== 'string')) {
    throw new Error('set labels to a mapping whose values are strings');
  }
  return { labels };
}

/** Runs once, when the plugin is loaded. */
export function checkSettings(json: string): void {
  readSettings(json);
}

/** The part of a manifest that this stage reads. Only the workload has a Pod template. */
interface Manifest {
  spec: { template?: { metadata: { labels?: Record<string, string> } } };
}

/** Returns every object that should exist, each as JSON. */
export function render(input: Input): string[] {
  const { labels } = readSettings(input.settings);
  return input.objects.map((json) => {
    const manifest = JSON.parse(json) as Manifest;
    const pod = manifest.spec.template;
    if (pod !== undefined) {
      pod.metadata.labels = { ...pod.metadata.labels, ...labels };
    }
    return JSON.stringify(manifest);
  });
}
