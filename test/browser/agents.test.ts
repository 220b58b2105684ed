import { startWithStandIn } from "../agents/subjects.ts";
import { describeConversations } from "./aionrs-cases.ts";

describeConversations(startWithStandIn);
