// The floor: no policy, validation, audit or redaction.
import { serveArticles } from "./articles.mjs";

serveArticles((_target, send) => send());
