import type { Api, ImageContent, Message, Model, TextContent } from "@earendil-works/pi-ai";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import { limitsOf } from "./vendors.ts";

/** Of a request's bytes. The rest is for its text. */
const IMAGES_SHARE = 0.75;

const OLD = "[An image was left out here, since a request cannot hold so many. Read its file again if you need it.]";
const LARGE = "[An image was left out here, since it is larger than the provider takes. Read a smaller copy.]";

interface Fitted {
  messages: Message[];
  /** For the person, if this is the first request to go without some image. */
  notice?: Text;
}

/**
 * Leaves out the oldest images, so that the provider takes the request. Each time the limit is reached, half of the
 * room is cleared: what is left out depends only on the messages up to then, so the requests between two such times
 * share their cached prefix.
 */
export function fitImages(model: Model<Api>, messages: Message[]): Fitted {
  if (!messages.some((message) => imagesIn(message).length > 0) || !model.input.includes("image")) return { messages };

  const limits = limitsOf(model);
  const maxBytes = limits.requestBytes * IMAGES_SHARE;
  const kept: { place: string; bytes: number }[] = [];
  const standIns = new Map<string, string>();
  let bytes = 0;
  /** How many images came since the model's last reply, and how many were left out before it. */
  let unseen = 0;
  let told = 0;

  const exceeds = (share: number): boolean => kept.length > limits.images * share || bytes > maxBytes * share;

  function makeRoom(): void {
    if (!exceeds(1)) return;
    // What the model has yet to see goes only if it is too much by itself.
    while (exceeds(kept.length > unseen ? 0.5 : 1)) {
      const oldest = kept.shift();
      if (!oldest) return;
      bytes -= oldest.bytes;
      standIns.set(oldest.place, OLD);
    }
  }

  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant") {
      makeRoom();
      unseen = 0;
      told = standIns.size;
    }

    for (const [block, { data }] of imagesIn(message)) {
      const place = `${index} ${block}`;
      if (data.length > limits.imageBytes) {
        standIns.set(place, LARGE);
      } else {
        kept.push({ place, bytes: data.length });
        bytes += data.length;
        unseen++;
      }
    }
  }
  makeRoom();

  const most = say("models.imageLimits", {
    images: limits.images,
    total: maxBytes / 1e6,
    each: limits.imageBytes / 1e6,
  });
  const notice = say("models.imagesLeftOut", { provider: model.provider, most, count: standIns.size });
  return {
    messages: messages.map((message, index) => withStandIns(message, (block) => standIns.get(`${index} ${block}`))),
    notice: standIns.size > told ? notice : undefined,
  };
}

/** Each with its place in the content. */
function imagesIn({ content }: Message): [number, ImageContent][] {
  if (!Array.isArray(content)) return [];
  return content.flatMap((block, index): [number, ImageContent][] => (block.type === "image" ? [[index, block]] : []));
}

function withStandIns(message: Message, standIn: (block: number) => string | undefined): Message {
  if ((message.role !== "user" && message.role !== "toolResult") || typeof message.content === "string") return message;

  const content = message.content.map((block, index): TextContent | ImageContent => {
    const text = standIn(index);
    return text ? { type: "text", text } : block;
  });
  return { ...message, content };
}
