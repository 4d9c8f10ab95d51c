import { join } from "node:path";
import { block, kdlGlob } from "../../../review/kdl.ts";
import { INSTALLED, type Project, textOf } from "./project.ts";

const SECRET_NAME =
  /(^|\/)(id_(rsa|dsa|ecdsa|ed25519)|[._]netrc|\.pypirc|\.pgpass|\.git-credentials|\.dev\.vars|\.vault[-_]pass\w*|kubeconfig|\.aws\/credentials|(credentials|\.?secrets?)\.(json|ya?ml|toml)|(service[-_]account|client_secret)[^/]*\.json|[^/]+\.(env|p12|pfx|jks|keystore|tfstate|tfstate\.backup))$/i;
const EXAMPLE = /(^|[/._-])(example|sample|template)[^/]*$/i;
/** Settings that are secret only when a credential is written in them. */
const SETTINGS_NAME = /(^|\/)(\.npmrc|\.yarnrc(\.yml)?|\.?bunfig\.toml|pip\.(conf|ini)|uv\.toml|[^/]+\.tfvars)$/;
const WRITTEN_CREDENTIAL =
  /^[^#;\n]*(token|_auth|authident|password|secret)\w*["']?[ \t]*[=:][ \t]*["']?[^\s"'$]|:\/\/[^\s/:@]*:[^\s/@$]+@/im;

function secretFiles({ root, files }: Project): string[] {
  return files.filter((path) =>
    SETTINGS_NAME.test(path)
      ? WRITTEN_CREDENTIAL.test(textOf(join(root, path)))
      : SECRET_NAME.test(path) && !EXAMPLE.test(path),
  );
}

export function hideLines(project: Project): string[] {
  const found = secretFiles(project).map((path) => `hide ${kdlGlob(path)}`);
  return [
    "// The agent cannot read these, with any tool.",
    ...block('hide "**/.env*" "**/*.pem" "**/*.key"', [
      'except "**/.env*.example" "**/.env*.sample" "**/.env*.template"',
      `except ${INSTALLED.map((name) => `"**/${name}/**"`).join(" ")}`,
    ]),
    ...found,
  ];
}
