// npm runs this after `npm install` in a checkout, before `npm pack`, and when it installs Belay from a git URL.
import { prepareCheckout } from "./setup/checkout.js";

await prepareCheckout();
