import { listen } from "../models/setup.ts";

/** A web site on loopback. A page is its body with any status and headers, or a function that answers by itself. */
export async function openSite(pages) {
  const requests = [];
  const { origin } = await listen((request, response) => {
    requests.push(request.url);
    const page = pages[request.url] ?? { status: 404, body: "No such page" };
    if (typeof page === "function") return page(response);

    const { status = 200, body, ...headers } = page;
    response.writeHead(status, headers).end(body);
  });
  return { origin, host: new URL(origin).host, requests };
}

export const redirect = (location) => ({ status: 302, location });
export const html = (body, parameters = "") => ({ body, "content-type": `text/html${parameters}` });
