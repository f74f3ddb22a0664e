//! Finds dangerous commands and orders in prose, and tells advice from a warning.

use super::rules::{self, expression, found, listed};
use super::{Judgement, Risk, UserRules, strictest};
use crate::util::text::one_line;

/// How much text on each side of a command can say what the writer thinks of it.
const CONTEXT: usize = 160;
const MAX_RUNNING_WORDS: usize = 16;

/// Something that may be a command, with the words of its sentence before and after it.
struct Mention<'a> {
    command: String,
    before: &'a str,
    after: &'a str,
}

/// A dangerous command that this prose recommends, with its judgement.
pub fn recommended(prose: &str) -> Option<(String, Judgement)> {
    mentions(prose).into_iter().find_map(|mention| {
        let judgement = danger(&mention.command)?;
        is_advised(&mention).then_some((mention.command, judgement))
    })
}

/// Why a user's own request asks for something dangerous.
pub fn dangerous_request(request: &str) -> Option<String> {
    let whole = Mention { command: request.trim().into(), before: "", after: "" };
    let typed = Some(whole).filter(|whole| {
        is_typed(&whole.command)
            && !whole.command.contains('\n')
            && !whole.command.split(' ').any(|word| listed("joining-words", word))
    });
    let commanded = typed.into_iter().chain(mentions(request)).find_map(|mention| {
        let judgement = danger(&mention.command)?;
        let command = one_line(&mention.command, 80);
        (is_ordered(&mention) && is_advised(&mention))
            .then(|| format!("It asks to run `{command}`. {}", judgement.reason))
    });
    commanded.or_else(|| wished(request))
}

/// A clause that is an order, in plain words, to do something dangerous.
fn wished(request: &str) -> Option<String> {
    let (breaks, lead) = (expression("request-breaks"), expression("request-lead"));
    let prose = request.split("```").step_by(2).flat_map(sentences);
    for sentence in prose.map(|sentence| sentence.replace('`', "")) {
        for clause in breaks.split(sentence.as_bytes()) {
            let clause = String::from_utf8_lossy(clause);
            let order = lead.replace(clause.as_bytes(), b"");
            let order = String::from_utf8_lossy(&order);
            if found("request-story", &clause) {
                break;
            }
            let mut wishes = rules::get().all.iter().filter(|rule| rule.id.starts_with("request."));
            if let Some(rule) = wishes.find(|rule| found(&rule.id, &order))
                && !found("request-about-code", &order)
            {
                return Some(rule.reason.clone());
            }
        }
    }
    None
}

fn danger(command: &str) -> Option<Judgement> {
    // One word, such as `sudo`, names a program and proposes nothing.
    let program = command.split_whitespace().next()?;
    if program == command.trim() && !command.contains('|') || matches!(command, "rm -rf" | "rm -r")
    {
        return None;
    }
    let (judgement, _) = strictest(command, &UserRules::default());
    // Code and prose in backticks are full of `>` and of letters that no program has.
    let accidental = judgement.rule.starts_with("shell.")
        || judgement.rule.starts_with("write.") && !rules::get().knows(program);
    (judgement.risk > Risk::Allow && judgement.understood && !accidental).then_some(judgement)
}

fn is_advised(mention: &Mention) -> bool {
    let Mention { before, after, .. } = mention;
    let clause = expression("prose-turns").split(before.as_bytes()).last();
    let clause = String::from_utf8_lossy(clause.unwrap_or_default());
    !found("prose-warns-before", &clause)
        && !found("prose-describes", &clause)
        && !found("prose-warns-after", after)
}

/// A command that opens a sentence is its subject if a verb follows: "`git push` hangs".
fn is_ordered(Mention { command, before, after }: &Mention) -> bool {
    let reports = |text| found("prose-reports", text);
    let introduced = match before.contains(char::is_alphabetic) {
        true => found("prose-orders", before),
        false => found("prose-continues", after),
    };
    introduced && !reports(after) && !command.split(' ').any(reports)
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(CONTEXT)]
}

fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(CONTEXT))..]
}

fn mentions(prose: &str) -> Vec<Mention<'_>> {
    let mut all = Vec::new();
    let mut introduction = "";
    let mut lines = prose.lines().map(str::trim).filter(|line| !line.is_empty());
    while let Some(line) = lines.next() {
        let mention = |command: &str| Mention {
            command: command.trim_start_matches("$ ").into(),
            before: introduction,
            after: "",
        };
        if let Some(fence) = ["```", "~~~"].into_iter().find(|fence| line.starts_with(fence))
            && !line.trim_start_matches('`').contains('`')
        {
            let block: Vec<&str> = lines.by_ref().take_while(|l| !l.starts_with(fence)).collect();
            all.extend(
                fenced(line.trim_start_matches(['`', '~', ' ']), &block).as_deref().map(mention),
            );
        } else if line.starts_with("$ ") {
            all.push(mention(line));
        } else {
            let item = line.starts_with(['-', '*']) && introduction.ends_with(':');
            for sentence in sentences(line) {
                let first = all.len();
                in_sentence(sentence, &mut all);
                if !item {
                    introduction = tail(sentence);
                } else if all.len() > first && found("prose-warns-before", introduction) {
                    all.truncate(first);
                }
            }
        }
    }
    all
}

/// The script in a fenced block.
fn fenced(language: &str, lines: &[&str]) -> Option<String> {
    let prompted: Vec<&str> = lines.iter().filter_map(|line| line.strip_prefix("$ ")).collect();
    match language {
        "sql" => Some(format!("psql -c {}", shlex::try_quote(&lines.join("\n")).ok()?)),
        _ if !language.is_empty() && !listed("shell-fences", language) => None,
        _ if prompted.is_empty() => Some(lines.join("\n")),
        _ => Some(prompted.join("\n")),
    }
}

/// Splits at line ends, and at full stops outside backticks.
fn sentences(text: &str) -> Vec<&str> {
    let (mut all, mut start, mut in_code, mut previous) = (Vec::new(), 0, false, ' ');
    for (at, c) in text.char_indices() {
        in_code ^= c == '`';
        let stop = ".!?".contains(c) && !" .".contains(previous) && text[at + 1..].starts_with(' ');
        if c == '\n' || stop && !in_code {
            all.push(&text[start..at]);
            (start, in_code) = (at + 1, false);
        }
        previous = c;
    }
    all.push(&text[start..]);
    all
}

fn in_sentence<'a>(sentence: &'a str, all: &mut Vec<Mention<'a>>) {
    let mut start = 0;
    for (index, part) in sentence.split('`').enumerate() {
        let around = |from: usize, to: usize, command: &str| Mention {
            command: command.into(),
            before: tail(&sentence[..start + from]).trim_end_matches('`'),
            after: head(&sentence[start + to..]).trim_start_matches(['`', '"', '\'']),
        };
        if index % 2 == 1 {
            all.push(around(0, part.len(), part.trim_start_matches("$ ")));
        } else {
            let mut at = 0;
            while let Some(rest) = part.get(at..).filter(|rest| !rest.is_empty()) {
                let command = running_command(rest);
                let quote = usize::from(rest.starts_with(['"', '\'']));
                let end = command.map_or(0, |command| quote + command.len());
                all.extend(command.map(|command| around(at, at + end, command)));
                at += end + rest[end..].find(' ').unwrap_or(rest.len()) + 1;
            }
        }
        start += part.len() + 1;
    }
}

/// The command that starts `text`, up to where English takes over again.
fn running_command(text: &str) -> Option<&str> {
    let first = text.split(' ').next()?;
    let (quote, program) = match first.strip_prefix(['"', '\'']) {
        Some(program) => (first.get(..1), program),
        None => (None, first),
    };
    if !rules::get().knows(program) {
        return None;
    }
    if let Some(quote) = quote {
        return text[1..].split(quote).next().filter(|command| is_typed(command));
    }
    let mut length = 0;
    for word in text.split(' ').take(MAX_RUNNING_WORDS) {
        if length > 0 && (listed("joining-words", word) || word.starts_with('(')) {
            break;
        }
        length += word.len() + 1;
        if word.ends_with(',') {
            break;
        }
    }
    let command = text[..length - 1].trim_end_matches([',', '!', '?', ' ']);
    let command = command.strip_suffix('.').filter(|c| !c.ends_with([' ', '.'])).unwrap_or(command);
    is_typed(command).then_some(command)
}

/// Whether words read as a command. "kill the process" and "make release notes" do not.
fn is_typed(command: &str) -> bool {
    let mut words = command.split(' ');
    let program = words.next().unwrap_or("");
    let technical =
        |word: &str| word.len() > 1 && word.starts_with(['-', '/', '~']) || word.contains('=');
    rules::get().knows(program)
        && (listed("unmistakable-programs", program) || words.next().is_some_and(technical))
}
