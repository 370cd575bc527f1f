import type { MiddlewareHandler } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { secureHeaders } from 'hono/secure-headers';
import { timingSafeEqual } from 'hono/utils/buffer';

/** Who gets an answer at all. */

export const LOOPBACK = ['127.0.0.1', 'localhost', '[::1]'];

/**
 * The Host check defeats DNS rebinding. It leaves the port free, since a tunnel may listen on another. A page on any
 * other port is foreign, though. `proxy` is the address of a proxy in front, which may rewrite the Host.
 */
export function refuseForeigners(hostnames: string[], proxy?: URL): MiddlewareHandler {
  return (c, next) => {
    const { host = '', origin } = c.req.header();
    if (![...hostnames, proxy?.hostname].includes(host.toLowerCase().replace(/:\d+$/, '')))
      throw new HTTPException(403, {
        message: 'This Host is not served. Name the address with `ropeteam web --url`.',
      });
    if (origin !== undefined && origin !== `http://${host}` && origin !== proxy?.origin)
      throw new HTTPException(403, { message: 'Pages of another Origin are refused. Open the printed address.' });
    return next();
  };
}

export function requireToken(token: string): MiddlewareHandler {
  return async (c, next) => {
    const given = /^Bearer +(\S+)$/i.exec(c.req.header('authorization') ?? '')?.[1];
    if (given && (await timingSafeEqual(token, given))) return next();
    c.header('WWW-Authenticate', 'Bearer');
    throw new HTTPException(401, {
      message: 'The token is missing or wrong. Send the one that `ropeteam web` printed, as `Authorization: Bearer …`.',
    });
  };
}

/** Nothing inline runs, nothing loads from another host, and no string can become markup. */
export const contentPolicy = secureHeaders({
  strictTransportSecurity: false,
  xFrameOptions: 'DENY',
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    imgSrc: ["'self'"],
    connectSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
    trustedTypes: ["'none'"],
  },
});
