// The server's JSON API, as docs/fleet-api.md describes it. Times are in Unix seconds.

export type Query = [name: string, value: string][];

export interface Meta {
  events: {name: string, unit: string}[];
  dimensions: string[];
  campaigns: string[];
  first: number | null;
  last: number | null;
  queries: {name: string, sql: string}[];
}

/** The size of a whole selection. */
export interface Amount {
  unit: string;
  value: number;
  samples: number;
}

export interface Group {
  key: string;
  value: number;
  samples: number;
  error: number;
  first: number | null;
}

export interface Breakdown extends Amount {
  groups: number;
  rows: Group[];
  start: number;
  step: number;
  series: {key: string, values: number[]}[];
  other: number[];
}

export interface ShareChange {
  before: number;
  after: number;
  noise: number;
  significant: boolean;
}

export interface Top extends Amount {
  functions: number;
  base_value?: number;
  base_samples?: number;
  rows: {
    name: string, binary: string, self: number, total: number, samples: number,
    change?: {self: ShareChange, total: ShareChange},
  }[];
}

export interface CallGraph extends Amount {
  nodes: {name: string, binary: string, self: number, total: number}[];
  edges: {caller: number, callee: number, value: number, indirect: boolean}[];
}

export interface Source {
  file: string;
  binary: string;
  build_id: string;
  lines: {line: number, self: number, total: number, text: string | null}[];
  missing: string | null;
}

export interface FunctionDetail extends Amount {
  binary: string;
  self: number;
  total: number;
  callers: {name: string, value: number}[];
  callees: {name: string, value: number}[];
  sources: Source[];
}

export interface CpiRow {
  service: string;
  platform: string;
  core_type: string;
  cpi: number | null;
  error: number | null;
  cycles: number | null;
  instructions: number | null;
  /** Estimated from samples, or else counted in so many windows. */
  sampled: boolean;
  windows: number;
  samples: number;
}

export interface Host {
  name: string;
  platform: string;
  labels: Record<string, string>;
  last_contact: number | null;
  error: string | null;
  gaps: number;
  samples: number;
  lost: number;
  completeness: number | null;
  overhead: number | null;
  unnamed: number | null;
  missing_symbols: string[];
}

export interface QueryResult {
  columns: string[];
  rows: unknown[][];
  truncated: boolean;
  seconds: number;
}

/** Relative, so that the pages also work under a proxy's prefix. */
export function apiUrl(path: string, query: Query = []): string {
  return `api/v1/${path}${query.length ? '?' : ''}${new URLSearchParams(query)}`;
}

/** A POST if there is a `body`. A failure is thrown in the server's own words. */
export async function request(url: string, signal?: AbortSignal, body?: object): Promise<Response> {
  const post = body &&
      {method: 'POST', headers: {'Content-Type': 'application/json'}, body: JSON.stringify(body)};
  // An address that holds a user's name and password can't be fetched.
  const address = new URL(url, location.origin + location.pathname);
  const response = await fetch(address, {signal, ...post}).catch(() => {
    throw new Error('The server did not answer. Check that wideprof-fleet serve is running.');
  });
  if (response.ok) return response;
  const {error} = await response.json().catch(() => ({}));
  throw new Error(error ?? `The server answered with status ${response.status}.`);
}

export async function getJson<T>(url: string, signal?: AbortSignal): Promise<T> {
  return (await request(url, signal)).json();
}
