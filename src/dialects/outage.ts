// A tool or a REST host may have side effects, so its failure is taken for its answer unless it names an outage.

const NETWORK =
  /\bE(CONN[A-Z]+|NOTFOUND|AI_AGAIN|PIPE|(HOST|NET)(UNREACH|DOWN))\b|UND_ERR_|fetch failed|failed to fetch|socket hang up|getaddrinfo|gaierror|name resolution|service not known|network.?(error|failure|is down)|connect(ion)?.?(error|refused|reset|closed|aborted|lost|failed|terminated)|(not|unable to|failed to|can't) connect|disconnected|unreachable|bad.?gateway|(service|server|temporarily).?unavailable/i;
const LIMIT =
  /rate.?limit|limit.?reached|over_\w+_limit|too.?many.?(requests|connections)|quota|throttl|overloaded|resource.?exhausted/i;
const TIMEOUT = /timed.?out|timeout(?!\W* (must|should|is ))|deadline.?exceeded/i;
/** The number must stand as a status does, since an order may be numbered 429 too. */
const STATUS =
  /(^|[:([]|\b(http|status|code|error|api|upstream|returned|responded|answered|received|got|says|said|with))\W{0,3}(408|429|50[234]|529)\b/im;

/** Whether the words of a failure name the network, a limit or a timeout. */
export const namesOutage = (words: string): boolean =>
  [NETWORK, LIMIT, TIMEOUT, STATUS].some((pattern) => pattern.test(words));
