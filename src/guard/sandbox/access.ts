import type { InspectedCheckout } from '../../git/nested-repositories.ts';

/** What all commands of one run have in common. */
export interface ProjectPaths {
  stateDirectory: string;
  /** The user's checkout. */
  root: string;
  /** The checkout, if it is a repository, and then the repositories nested in it. */
  checkouts: InspectedCheckout[];
  /** Commands run in the checkout itself. */
  isShared: boolean;
  virtualenvs: string[];
  /** The programs and scripts that the user's check and setup commands name by an absolute path. */
  programs: string[];
  /** Skills' directories and `additionalDirectories`. */
  readable: string[];
  /** When the team started. */
  startedAt: number;
}

/** What an agent CLI needs beyond what a shell has. */
export interface AgentAccess {
  installation: string[];
  /** Its login and configuration. */
  writable: string[];
  /** The project's starting snapshot, if it runs a script from there. */
  trees: string[];
}

/** What one command may touch. Globs are absolute, and one that matches a directory covers its contents. */
export interface CommandAccess {
  isWritable: boolean;
  /** Commands with the same `scratch` directory share a private layer. */
  scratch: string;
  /**
   * A check's package caches are apart from the members', and its private layer is reset before each command, so that
   * neither a member nor an earlier submission can alter what it runs.
   */
  isCheck: boolean;
  /** What a setup command leaves in a check's private layer stays until the next setup command. */
  isSetup?: boolean;
  worktreeGitDir?: string;
  /** Entries of the worktree that also appear in the hidden checkout, where editable installs look for them. */
  aliases: string[];
  allowRead: string[];
  denyRead: string[];
  denyWrite: string[];
  /** Hidden too, but neither in the working directory nor in git's history. */
  denyReadElsewhere: string[];
  agent?: AgentAccess;
}
