/** A promise that a test opens by hand, to put steps in order without a timer. */
export function gate() {
  let open = (_value) => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
