// Where packages come from.

import { t } from "../../lib/language.js";
import { pageHead } from "../../ui/parts.js";
import { upstreamOverview } from "../../ui/upstreams.js";

export default function upstreams() {
  return [
    pageHead(t("Upstreams"), t("Where packages come from. When one fails, the next of its ecosystem takes over.")),
    upstreamOverview(),
  ];
}
