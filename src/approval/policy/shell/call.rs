//! Represents one simple command, and tells its options from its operands.

use super::rules::{self, listed};
pub use crate::util::text::base_name;

pub struct Call {
    /// The first word, as written.
    pub path: String,
    /// The name that the rules know it by: `/usr/bin/python3.12` is `python`.
    pub program: String,
    pub args: Vec<String>,
    /// Each option in every spelling that a rule may use: `-rf`, `-r`, `-f`, `-X`, `-X=PUT`.
    pub flags: Vec<String>,
    pub positional: Vec<Operand>,
}

pub struct Operand {
    pub text: String,
    /// It follows an option that may or may not take a value.
    pub may_be_value: bool,
}

impl Call {
    pub fn new(path: &str, args: &[String]) -> Self {
        let mut call = Self {
            path: path.into(),
            program: program_name(path),
            args: args.to_vec(),
            flags: Vec::new(),
            positional: Vec::new(),
        };
        let mut words = args.iter();
        let mut may_be_value = false;
        while let Some(word) = words.next() {
            if word == "--" {
                call.flags.push(word.clone());
                let operand = |text: &String| Operand { text: text.clone(), may_be_value: false };
                call.positional.extend(words.by_ref().map(operand));
            } else if word.len() > 1 && word.starts_with('-') {
                may_be_value = call.option(word, &mut words);
            } else if !(word.starts_with('+') && call.program == "cargo") {
                call.positional.push(Operand { text: word.clone(), may_be_value });
                may_be_value = false;
            }
        }
        call
    }

    /// Records one option, and returns whether the next word might still be its value.
    fn option(&mut self, word: &str, rest: &mut std::slice::Iter<String>) -> bool {
        let takes_value = |option: &str| rules::get().takes_value(&self.program, option);
        self.flags.push(word.into());
        if takes_value(word) {
            self.flags.extend(rest.next().map(|value| format!("{word}={value}")));
            return false;
        }
        for (at, letter) in word.char_indices().skip(1).take_while(|(_, c)| c.is_alphanumeric()) {
            let short = format!("-{letter}");
            self.flags.push(short.clone());
            if takes_value(&short) {
                let attached = word[at + letter.len_utf8()..].trim_start_matches('=');
                let attached = Some(attached).filter(|value| !value.is_empty());
                let value = attached.or_else(|| rest.next().map(String::as_str));
                self.flags.extend(value.map(|value| format!("{short}={value}")));
                return false;
            }
        }
        if let Some((name, value)) = word.split_once('=') {
            // `--dry-run=false` is no dry run.
            if !matches!(value, "false" | "none" | "no" | "0") {
                self.flags.push(name.into());
            }
            return false;
        }
        let next = rest.as_slice().first().filter(|next| !next.starts_with('-'));
        self.flags.extend(next.map(|next| format!("{word}={next}")));
        true
    }

    pub fn operands(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.positional.iter().map(|operand| operand.text.as_str())
    }

    /// Whether any of the space-separated options is given.
    pub fn has(&self, options: &str) -> bool {
        self.flags.iter().any(|flag| options.split(' ').any(|option| option == flag))
    }

    /// The values given to any of the space-separated options.
    pub fn values<'a>(&'a self, options: &'a str) -> impl Iterator<Item = &'a str> {
        let pairs = self.flags.iter().filter_map(|flag| flag.split_once('='));
        pairs.filter(|(name, _)| options.split(' ').any(|o| o == *name)).map(|(_, value)| value)
    }

    pub fn is(&self, list: &str) -> bool {
        listed(list, &self.program)
    }

    pub fn written(&self) -> String {
        format!("{} {}", self.path, self.args.join(" "))
    }

    /// Whether it only asks for help or a version: `git push --help`, but not `rm -r a --help`.
    pub fn asks_for_help(&self) -> bool {
        let Some((last, before)) = self.args.split_last() else { return false };
        let subcommand = |word: &String| {
            word.starts_with(|c: char| c.is_ascii_lowercase())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-:".contains(c))
        };
        match last.as_str() {
            "--help" | "-help" => before.iter().all(subcommand),
            "-h" if self.is("short-help") => before.iter().all(subcommand),
            "--version" | "-version" => before.is_empty(),
            _ => false,
        }
    }
}

/// Lower case, because macOS finds `RM` too.
fn program_name(path: &str) -> String {
    let unpinned =
        path.rsplit_once('@').filter(|(name, pin)| !name.is_empty() && !pin.contains('/'));
    let name = base_name(unpinned.map_or(path, |(name, _)| name)).to_ascii_lowercase();
    let plain = name.trim_end_matches(".exe");
    let spellings = [
        plain,
        plain.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-'),
        plain.split(['.', '_']).next().filter(|s| matches!(*s, "mkfs" | "newfs")).unwrap_or(plain),
        plain.rsplit("-gnu-").next().unwrap_or(plain),
        plain.rsplit("-eabi-").next().unwrap_or(plain),
    ];
    spellings.into_iter().find(|name| rules::get().knows(name)).unwrap_or(plain).into()
}
