// Takes a dialect's sample to that dialect, which may claim its route only at its own upstream.

/** The proxy's options that lead both the default upstream and the request's own to `url`. */
export const upstreamsFor = ({ upstream }, url) => ({
  upstream: url,
  upstreams: upstream ? { [upstream]: url } : {},
});

export const urlFor = ({ upstream, path }, proxyUrl) =>
  new URL(upstream ? `/u/${upstream}${path}` : path, proxyUrl);

export const streamHeadersOf = ({ streamType = "text/event-stream" }) => ({ "content-type": streamType });
