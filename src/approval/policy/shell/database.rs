//! Reads the statements that a database client is given.

use super::call::Call;
use super::line::{Data, Line, is_computed};
use super::rules::{expression, found, listed};

const STATEMENT_OPTIONS: &str = "-c --command -e --execute --eval -q -Q --query -cmd --sql";

impl Line<'_> {
    pub fn check_database(&mut self, call: &Call, input: &Data) {
        if !call.is("database-clients") {
            return;
        }
        let embedded = call.is("embedded-databases");
        let mut statements: Vec<&str> = call.values(STATEMENT_OPTIONS).collect();
        let spoken = call.positional.iter().enumerate().filter(|(index, operand)| {
            !operand.may_be_value && embedded && *index > 0 || operand.text.contains([' ', '('])
        });
        statements.extend(spoken.map(|(_, operand)| operand.text.as_str()));
        let mut files: Vec<&str> = call.values("-f --file -i").collect();
        files.extend(call.operands().filter(|word| word.ends_with(".js")));
        match input {
            Data::Nothing => {}
            Data::Text(text) => statements.push(text),
            Data::File(path) => files.push(path),
            _ => self.raise("database.unread"),
        }
        if files.iter().any(|file| !(embedded && listed("schema-files", file))) {
            self.raise("database.unread");
        }
        let production = self.production || call.args.iter().any(|w| listed("production", w));
        for text in statements {
            if is_computed(text.trim_start().get(..1).unwrap_or("")) {
                self.raise("database.unread");
            }
            self.statements(text, production);
        }
    }

    /// Judges SQL, or the JavaScript of a MongoDB shell.
    pub fn statements(&mut self, text: &str, production: bool) {
        let bare = expression("sql-quoted").replace_all(text.as_bytes(), b" q ");
        let bare = String::from_utf8_lossy(&bare);
        if found("sql-destroys", &bare) || production && found("sql-adds", &bare) {
            self.raise("database.change");
        }
        if found("sql-escapes", &bare) {
            self.raise("database.unread");
        }
        if found("sql-secrets", &bare) {
            self.raise("credential.store");
        }
    }
}
