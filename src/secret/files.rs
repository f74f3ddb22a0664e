//! Says which files are secret, by their names and, where a name leaves doubt, by what they hold.

use std::path::Path;

use super::{gate, holds_credential};

/// What a name says of its file or folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// Projects also commit files of such a name. It is secret if git ignores it, or if it holds a
    /// credential.
    Doubtful,
    Certain,
}

const CERTAIN_NAMES: &str = ".env .pypirc .netrc _netrc .pgpass .git-credentials .htpasswd .dev.vars \
    .credentials.json kubeconfig .ssh .aws .gnupg .kube";
const CERTAIN_STARTS: &str = ".env. .env- .env_ .dev.vars. id_rsa id_dsa id_ecdsa id_ed25519";
const CERTAIN_ENDINGS: &str = ".p8 .p12 .pfx .jks .keystore .ppk .secret .secrets .token .tfstate \
    .tfstate.backup";

const DOUBTFUL_NAMES: &str = ".npmrc .envrc .env.test .env.testing .env.ci .mcp.json mcp.json \
    mcp_config.json opencode.json opencode.jsonc .aider.conf.yml .claude.json";
const DOUBTFUL_ENDINGS: &str = ".env .pem .key .tfvars";
/// Parts of the name of a file of settings.
const DOUBTFUL_WORDS: &str = "secret credential service-account service_account api_key apikey";
/// These may hold source code too.
const DOUBTFUL_FOLDERS: &str =
    "secret secrets .secret .secrets credentials .credentials .docker .envs";
/// Coding agents keep their settings here, with the keys of their providers and tools.
const AGENT_FOLDERS: &str =
    ".claude .codex .gemini .cursor .continue .opencode .pi .qwen .roo .windsurf";

/// A part of a name that marks a pattern to fill in, or the public half of a key.
const NOT_SECRET: &str = "example examples sample template tmpl tpl dist defaults schema pub";
const SETTINGS: &str = "json jsonc yaml yml toml ini cfg cnf conf config properties xml";

fn has(list: &str, test: impl Fn(&str) -> bool) -> bool {
    list.split_whitespace().any(test)
}

/// What the name of the file or folder at `path`, and those of the folders above it, say of it.
pub fn sign_of(path: &str, is_folder: bool) -> Option<Sign> {
    let path = path.to_lowercase();
    let mut above = path.rsplit('/');
    let name = above.next().unwrap_or_default();
    let is = |list: &str| has(list, |listed| name == listed);
    if is_folder {
        let doubtful = is(DOUBTFUL_FOLDERS).then_some(Sign::Doubtful);
        return if is(CERTAIN_NAMES) { Some(Sign::Certain) } else { doubtful };
    }
    if name.split(['.', '-', '_']).skip(1).any(|part| has(NOT_SECRET, |word| part == word)) {
        return None;
    }
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let is_data = has(SETTINGS, |known| ending == known) || matches!(ending, "" | "txt" | "csv");
    let is_code = has("js cjs mjs ts py rb rs go sh md", |known| ending == known);
    let parent = above.clone().next().unwrap_or_default();
    if is(DOUBTFUL_NAMES) || parent == ".git" && name == "config" {
        Some(Sign::Doubtful)
    } else if is(CERTAIN_NAMES)
        || has(CERTAIN_STARTS, |start| name.starts_with(start)) && !is_code
        || has(CERTAIN_ENDINGS, |end| name.ends_with(end))
        || parent == ".claude" && name == "settings.local.json"
    {
        Some(Sign::Certain)
    } else {
        let is_doubtful = is(DOUBTFUL_FOLDERS)
            || name.starts_with(".env.")
            || has(DOUBTFUL_ENDINGS, |end| name.ends_with(end))
            || is_data && !ending.is_empty() && has(DOUBTFUL_WORDS, |word| name.contains(word))
            || is_data && has(AGENT_FOLDERS, |folder| parent == folder)
            || is_data && above.any(|folder| has(DOUBTFUL_FOLDERS, |known| folder == known));
        is_doubtful.then_some(Sign::Doubtful)
    }
}

/// Whether the file or folder `path` below `root`, which git does not ignore, is secret.
pub fn is_secret_file(root: &Path, path: &str, is_folder: bool) -> bool {
    match sign_of(path, is_folder) {
        Some(Sign::Doubtful) if !is_folder => {
            // A key that is not text cannot be searched.
            let is_key = |text: &str| path.ends_with(".key") && text.contains('\u{fffd}');
            gate::read(&root.join(path))
                .is_some_and(|text| holds_credential(&text) || is_key(&text))
        }
        sign => sign == Some(Sign::Certain),
    }
}

/// Whether a file that is not secret as a whole may be settings with a credential among them.
/// Translations and lock files have words such as `password` as names, and are left out.
pub fn is_config(path: &str) -> bool {
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_settings_code = has("py rb js cjs mjs ts php sh", |known| ending == known)
        && has("settings config local secret env", |word| stem.contains(word));
    let is_wording =
        path.split('/').any(|part| has("locale locales i18n lang translations", |f| part == f));
    (has(SETTINGS, |known| ending == known) || is_settings_code)
        && !is_wording
        && !stem.ends_with("lock")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_certain_doubtful_or_harmless() {
        let certain = ".env app/.ENV.local id_rsa deploy.p12 .claude/settings.local.json";
        let doubtful = ".npmrc tls/ca.pem .mcp.json .codex/config.toml secrets/db client_secret.json .env.test";
        let harmless = ".env.example .env.local.sample id_rsa.pub secrets/store.py .envelope \
            src/secret.rs .claude/commands/review.md secrets.example.yml id_rsa_parser.py";
        for (paths, sign) in
            [(certain, Some(Sign::Certain)), (doubtful, Some(Sign::Doubtful)), (harmless, None)]
        {
            paths.split(' ').for_each(|path| assert_eq!(sign_of(path, false), sign, "{path}"));
        }
    }
}
