import type { Launch } from '../../host/processes.ts';
import type { FilesystemPlan } from './restrictions.ts';

/** Set for every sandboxed command. The state folder looks empty there, so ropeteam would open a store of its own. */
export const SANDBOX_VARIABLE = 'ROPETEAM_SANDBOXED';

/** What one sandboxed command may touch. */
export interface Confinement extends Pick<FilesystemPlan, 'mounts' | 'hidden' | 'readOnly'> {
  /** Holds the contents of the `private` and `file` mounts. No command can write to this directory itself. */
  layerDirectory: string;
  /** An agent CLI keeps the host's network and sockets, and may nest a sandbox of its own. */
  isAgent: boolean;
}

/** Commands in one cell share a loopback, so that one can reach the dev server that another started. */
export interface Cell {
  confine(launch: Launch, confinement: Confinement): Promise<Launch>;
  close(): Promise<void>;
}

export function proxyVariables(port: number): Record<string, string> {
  const url = `http://127.0.0.1:${port}`;
  const direct = 'localhost,127.0.0.1,::1';
  return {
    HTTP_PROXY: url,
    HTTPS_PROXY: url,
    http_proxy: url,
    https_proxy: url,
    NO_PROXY: direct,
    no_proxy: direct,
    YARN_HTTPS_PROXY: url,
  };
}
