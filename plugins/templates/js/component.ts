// Exports the policy from the component. You should not need to edit this file.

import type * as contract from 'celld:policy/$role@1.0.0';
import { type Level, write } from 'celld:policy/log@1.0.0';

import * as policy from './policy.js';

function logger(level: Level): (...values: unknown[]) => void {
  return (...values) => write(level, values.map(describe).join(' '));
}

function describe(value: unknown): string {
  if (typeof value !== 'object' || value instanceof Error) {
    return String(value);
  }
  return JSON.stringify(value, (_, inner: unknown) => (typeof inner === 'bigint' ? Number(inner) : inner));
}

const log = { debug: logger('debug'), log: logger('info'), info: logger('info'), warn: logger('warn'), error: logger('error') };
Object.assign(globalThis, { console: log });

/** QuickJS passes an absent value as null, and the generated types say that it is undefined. */
function removeNulls(value: unknown): void {
  if (typeof value !== 'object' || value === null) {
    return;
  }
  for (const [key, inner] of Object.entries(value)) {
    if (inner === null) {
      Reflect.deleteProperty(value, key);
    } else {
      removeNulls(inner);
    }
  }
}

/** The contract's errors are strings, so this turns an exception into its message. */
function exported<Input, Answer>(body: (input: Input) => Answer): (input: Input) => Answer {
  return (input) => {
    removeNulls(input);
    try {
      return body(input);
    } catch (error) {
      throw error instanceof Error && error.name === 'Error' ? error.message : describe(error);
    }
  };
}

export const $role: typeof contract = {
  checkSettings: exported(policy.checkSettings),
  $function: exported(policy.$function),
};
