// The developer's shell and CI must not choose modes, keys or network routes for the tests.
for (const name of Object.keys(process.env)) {
  if (
    /^(CI$|GITHUB_STEP_SUMMARY|OPENAI_|ANTHROPIC_|AZURE_|GEMINI_|GOOGLE_|VITEST_EVALS_|RESPOOL_(?!TRAFFIC|CHROMIUM|PYTHON|SCREENSHOTS))|^(https?|no)_proxy$/i.test(
      name,
    )
  ) {
    delete process.env[name];
  }
}
process.env.OPENAI_AGENTS_DISABLE_TRACING = "1";
