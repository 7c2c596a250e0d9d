import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';

/** A folder for the whole run. Test files share their modules, so a helper cannot tidy up after one of them. */
export default function setup(project: TestProject) {
  const scratch = mkdtempSync(join(tmpdir(), 'splashdown-tests-'));
  project.provide('scratch', scratch);
  return () => rmSync(scratch, { recursive: true });
}
