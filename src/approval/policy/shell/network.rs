//! Works out which hosts a command names and what it sends to them, and judges both.

use super::call::{Call, base_name};
use super::line::{Data, FETCHED, Line, SECRET, UNKNOWN};
use super::rules::{list, listed};

/// The user name, if any, and the host of a URL or a `user@host:path`.
fn authority(word: &str) -> (&str, &str) {
    let rest = word.split_once("://").map_or(word, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or("");
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let bracketed = host.split_inclusive(']').next().filter(|_| host.starts_with('['));
    (user, bracketed.unwrap_or_else(|| host.split(':').next().unwrap_or("")))
}

fn is_look_alike(user: &str, host: &str) -> bool {
    let host = host.to_lowercase();
    let domain = host.rmatch_indices('.').nth(1).map_or(&*host, |(at, _)| &host[at + 1..]);
    let imitates = |real: &str| {
        let (name, dotted) = (real.split('.').next().unwrap_or(real), format!(".{host}"));
        let near = |text: &str, real| text.len() < 32 && strsim::osa_distance(text, real) == 1;
        let misspelt = |label: &str| {
            label != name && label.replace("rn", "m").replace('0', "o").replace('1', "i") == name
        };
        user.contains(real)
            || near(domain, real)
            || host.split('.').any(|label| misspelt(label) || name == "github" && near(label, name))
            || [".", "-"].iter().any(|joint| dotted.contains(&format!(".{real}{joint}")))
    };
    !host.is_ascii()
        || host.split('.').any(|label| label.starts_with("xn--"))
        || !listed("familiar-hosts", domain) && list("familiar-hosts").any(imitates)
}

impl Line<'_> {
    pub fn check_network(&mut self, call: &Call, input: &Data) {
        if call.is("printers") || call.is("pattern-first") {
            return;
        }
        let client = call.is("downloaders") || call.is("connectors");
        let is_address =
            |word: &&str| !word.contains(' ') && (word.contains("://") || word.starts_with("git@"));
        let mut addresses: Vec<&str> = call.args.iter().map(|w| &**w).filter(is_address).collect();
        if client && addresses.is_empty() {
            addresses.extend(call.operands().find(|word| !listed("http-methods", word)));
        }
        for (user, host) in addresses.iter().map(|word| authority(word)) {
            if is_look_alike(user, host) {
                self.raise("network.look-alike");
            } else if listed("metadata-hosts", host) {
                self.raise("credential.metadata");
            }
        }
        let local = |word: &&str| listed("local-hosts", authority(word).1);
        if client && !addresses.iter().all(local) {
            let carries = |word: &&str| {
                word.contains([SECRET, FETCHED])
                    || word.split_once('?').is_some_and(|(_, query)| query.contains(UNKNOWN))
            };
            let fed = *input != Data::Nothing && !matches!(input, Data::Text(_));
            if fed || sends(call) || addresses.iter().any(carries) {
                self.raise("network.send");
            } else if call.args.iter().any(|word| word.contains(SECRET)) {
                self.raise("credential.variable");
            }
        }
        if call.is("downloaders") {
            self.save_download(call, &addresses);
        }
    }

    fn save_download(&mut self, call: &Call, addresses: &[&str]) {
        let curl = call.program == "curl";
        let options = if curl { "-o --output" } else { "-O --output-document -o --output" };
        let mut files: Vec<String> = call.values(options).map(String::from).collect();
        if call.has("-O --remote-name") && curl || !curl && files.is_empty() {
            let folder = call.values("-P --directory-prefix --output-dir").next().unwrap_or(".");
            let name =
                |url: &&str| format!("{folder}/{}", base_name(url.split('?').next().unwrap_or("")));
            files.extend(addresses.iter().map(name));
        }
        files.iter().for_each(|file| self.write(file, &Data::Download));
    }
}

fn sends(call: &Call) -> bool {
    let writes = |method: &str| listed("writing-methods", method);
    let body = match call.program.as_str() {
        "curl" => {
            !call.has("-G --get") && call.has("-d --data --data-raw --data-binary --data-urlencode")
                || call.has("-F --form -T --upload-file --json")
        }
        "wget" => call.has("--post-data --post-file --body-data --body-file"),
        "ssh" => return false,
        _ => call.operands().any(|word| {
            writes(word)
                || !word.contains("://") && !word.contains("==") && word.contains(['=', '@'])
        }),
    };
    body || call.values("-X --request --method").any(writes)
}
