import { relative } from "node:path";
import { MinimalReporter } from "vitest/node";

/** Prints failures, skipped tests and the summary, and nothing of a test that passes. */
export class QuietReporter extends MinimalReporter {
  onTestRunEnd(modules, ...rest) {
    // With `-t`, every test that was not asked for counts as skipped.
    if (!this.ctx.config.testNamePattern)
      for (const module of modules) {
        const file = relative(this.ctx.config.root, module.moduleId);
        for (const name of skippedIn(module)) this.log(` ↓ skipped: ${file} > ${name}`);
      }
    return super.onTestRunEnd(modules, ...rest);
  }
}

/** A suite that was skipped whole is named once. */
const skippedIn = (parent) =>
  [...parent.children].flatMap((child) => {
    const state = child.type === "test" ? child.result().state : child.state();
    if (state === "skipped") return [child.fullName];
    return child.type === "test" ? [] : skippedIn(child);
  });
