//! Splits shell scripts into words, roughly but well enough to find the files that they name.

use std::collections::HashMap;

/// The commands of a script, each as its words without their quotes. A word that is written to has a `>` in front.
///
/// Each line is split by itself, so that a lone quote in a here-document does little harm.
pub fn commands(script: &str) -> Vec<Vec<String>> {
    let mut splitter = Splitter::default();
    for line in script.replace("\\\n", "").lines() {
        splitter.add_line(line);
    }
    splitter.commands
}

#[derive(Default)]
struct Splitter {
    commands: Vec<Vec<String>>,
    command: Vec<String>,
    word: String,
}

impl Splitter {
    fn add_line(&mut self, line: &str) {
        let mut quote = None;
        let mut letters = line.chars();
        while let Some(letter) = letters.next() {
            match (quote, letter) {
                (None | Some('"'), '\\') => self.word.extend(letters.next()),
                (Some(open), _) if open == letter => quote = None,
                (Some(_), _) => self.word.push(letter),
                (None, '"' | '\'') => quote = Some(letter),
                (None, '#') if self.word.is_empty() => break,
                (None, ';' | '&' | '|' | '(' | ')' | '`') => self.end_command(),
                (None, '>') => {
                    self.end_word();
                    self.word = ">".to_owned();
                }
                // Brackets and commas surround the words of a list in a Python script.
                (None, ' ' | '\t' | '<' | '[' | ']' | ',') => self.end_word(),
                (None, _) => self.word.push(letter),
            }
        }
        self.end_command();
    }

    fn end_word(&mut self) {
        if !self.word.is_empty() && self.word != ">" {
            self.command.push(std::mem::take(&mut self.word));
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.word.clear();
        if !self.command.is_empty() {
            self.commands.push(std::mem::take(&mut self.command));
        }
    }
}

/// The variables that a script has set so far, over those of the environment.
#[derive(Clone, Default)]
pub struct Variables(pub HashMap<String, String>);

impl Variables {
    pub fn get(&self, name: &str) -> String {
        self.0.get(name).cloned().or_else(|| std::env::var(name).ok()).unwrap_or_default()
    }

    /// Expands `~`, `$NAME`, `${NAME}` and `${NAME:-default}`.
    pub fn expand(&self, word: &str) -> String {
        let mut expanded = String::new();
        let mut rest = word;
        if word == "~" || word.starts_with("~/") {
            expanded = self.get("HOME");
            rest = &word[1..];
        }
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            let braced = after.strip_prefix('{').and_then(|inside| inside.split_once('}'));
            let (reference, after) = braced.unwrap_or_else(|| after.split_at(name_length(after)));
            let (name, modifier) = reference.split_at(name_length(reference));
            let value = self.get(name);
            match modifier.trim_start_matches(':').strip_prefix(['-', '=']) {
                Some(default) if value.is_empty() => expanded += &self.expand(default),
                _ => expanded += &value,
            }
            rest = after;
        }
        expanded + rest
    }
}

fn name_length(text: &str) -> usize {
    text.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(text.len())
}

/// `NAME=value` as its two sides.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| !name.is_empty() && name_length(name) == name.len())
}
