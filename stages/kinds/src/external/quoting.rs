//! Puts variables into a shell script so that each value arrives whole, wherever it stands.
//!
//! `cat "a @" @` becomes `cat "a ${A}" "${B}"`. Only references to variables are ever added, so if the script is
//! misjudged here, a value may be split or misquoted but is never run.

use std::collections::VecDeque;

/// Stands for a value in a template. No script can hold this character.
pub const SLOT: char = '\0';
const HEREDOC_END: &str = "CUTFLOW_END_OF_TEXT";

/// What fills one slot.
pub struct Filling {
    /// One for each word.
    pub variables: Vec<String>,
    pub is_number: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// Commands at the top, or inside parentheses.
    Commands,
    Backticks,
    SingleQuotes,
    DoubleQuotes,
    /// Inside `$((` and `))`, once for each parenthesis.
    Arithmetic,
    Heredoc,
}

/// A here-document whose text starts on the next line.
struct Heredoc {
    delimiter: String,
    /// Its delimiter was quoted, so that nothing in it is expanded.
    is_literal: bool,
    strips_tabs: bool,
}

struct Filler<'a> {
    fillings: std::slice::Iter<'a, Filling>,
    script: String,
}

/// An error says where no value can stand.
pub fn fill(template: &str, fillings: &[Filling]) -> Result<String, &'static str> {
    let mut filler = Filler { fillings: fillings.iter(), script: String::new() };
    filler.copy(template, Context::Commands)?;
    Ok(filler.script)
}

impl Filler<'_> {
    fn copy(&mut self, mut rest: &str, outermost: Context) -> Result<(), &'static str> {
        let mut nested: Vec<Context> = Vec::new();
        let mut heredocs = VecDeque::new();
        while let Some(letter) = rest.chars().next() {
            let context = nested.last().copied().unwrap_or(outermost);
            let is_code = matches!(context, Context::Commands | Context::Backticks);
            let starts_word = self.script.is_empty() || self.script.ends_with([' ', '\t', '\n', ';', '(']);
            let mut length = letter.len_utf8();
            match letter {
                SLOT => {
                    self.add_value(context)?;
                    rest = &rest[1..];
                    continue;
                }
                '\'' if context == Context::SingleQuotes => _ = nested.pop(),
                _ if context == Context::SingleQuotes => {}
                '\\' if rest[1..].starts_with(SLOT) => self.script.push('\\'),
                '\\' => length += rest[1..].chars().next().map_or(0, char::len_utf8),
                '\'' if is_code => nested.push(Context::SingleQuotes),
                '"' if is_code => nested.push(Context::DoubleQuotes),
                '"' if context == Context::DoubleQuotes => _ = nested.pop(),
                '`' if context == Context::Backticks => _ = nested.pop(),
                '`' => nested.push(Context::Backticks),
                '$' if rest.starts_with("$((") => {
                    nested.extend([Context::Arithmetic; 2]);
                    length = 3;
                }
                '$' if rest.starts_with("$(") => {
                    nested.push(Context::Commands);
                    length = 2;
                }
                '(' if is_code && rest.starts_with("((") => nested.push(Context::Arithmetic),
                '(' if context == Context::Arithmetic => nested.push(Context::Arithmetic),
                '(' if is_code => nested.push(Context::Commands),
                ')' if matches!(context, Context::Commands | Context::Arithmetic) => _ = nested.pop(),
                '#' if is_code && starts_word => {
                    let (comment, after) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
                    self.copy_literal(comment)?;
                    rest = after;
                    continue;
                }
                '<' if is_code && rest.starts_with("<<<") => length = 3,
                '<' if is_code && rest.starts_with("<<") => {
                    heredocs.push_back(self.open_heredoc(&mut rest)?);
                    continue;
                }
                '\n' if is_code => {
                    self.script.push('\n');
                    rest = &rest[1..];
                    while let Some(heredoc) = heredocs.pop_front() {
                        self.copy_heredoc(&heredoc, &mut rest)?;
                    }
                    continue;
                }
                _ => {}
            }
            self.script += &rest[..length];
            rest = &rest[length..];
        }
        Ok(())
    }

    fn add_value(&mut self, context: Context) -> Result<(), &'static str> {
        let Some(filling) = self.fillings.next() else { return Err("a command line cannot hold a NUL character") };
        // bash would evaluate text there as an expression, which can run commands.
        if context == Context::Arithmetic && !filling.is_number {
            return Err("only a number can stand inside `$(( ))`");
        }
        let spell = |variable: &String| match context {
            Context::Commands | Context::Backticks => format!("\"${{{variable}}}\""),
            Context::SingleQuotes => format!("'\"${{{variable}}}\"'"),
            Context::DoubleQuotes | Context::Arithmetic | Context::Heredoc => format!("${{{variable}}}"),
        };
        self.script += &Vec::from_iter(filling.variables.iter().map(spell)).join(" ");
        Ok(())
    }

    /// Copies the operator and its delimiter. A literal here-document becomes one in which values are expanded.
    fn open_heredoc(&mut self, rest: &mut &str) -> Result<Heredoc, &'static str> {
        let operator = if rest.starts_with("<<-") { "<<-" } else { "<<" };
        let after = rest[operator.len()..].trim_start_matches([' ', '\t']);
        let mut quote = None;
        let mut length = after.len();
        for (position, letter) in after.char_indices() {
            match quote {
                Some(open) if open == letter => quote = None,
                None if matches!(letter, '\'' | '"') => quote = Some(letter),
                None if letter.is_whitespace() || ";&|<>()".contains(letter) => {
                    length = position;
                    break;
                }
                _ => {}
            }
        }
        let word = &after[..length];
        if word.contains(SLOT) {
            return Err("a value cannot be the delimiter of a here-document");
        }
        let delimiter = word.replace(['\'', '"', '\\'], "");
        let is_literal = delimiter != word;
        self.script += operator;
        self.script += if is_literal { HEREDOC_END } else { word };
        *rest = &after[length..];
        Ok(Heredoc { delimiter, is_literal, strips_tabs: operator == "<<-" })
    }

    fn copy_heredoc(&mut self, heredoc: &Heredoc, rest: &mut &str) -> Result<(), &'static str> {
        let mut length = 0;
        let mut last_line = "";
        for line in rest.split_inclusive('\n') {
            let unindented = if heredoc.strips_tabs { line.trim_start_matches('\t') } else { line };
            if unindented.trim_end_matches('\n') == heredoc.delimiter {
                last_line = line;
                break;
            }
            length += line.len();
        }
        let text = &rest[..length];
        if heredoc.is_literal {
            self.copy_literal(text)?;
            if !last_line.is_empty() {
                self.script += HEREDOC_END;
                self.script.push('\n');
            }
        } else {
            self.copy(text, Context::Heredoc)?;
            self.script += last_line;
        }
        *rest = &rest[length + last_line.len()..];
        Ok(())
    }

    /// Copies text in which only the values are to be expanded.
    fn copy_literal(&mut self, text: &str) -> Result<(), &'static str> {
        for letter in text.chars() {
            match letter {
                SLOT => self.add_value(Context::Heredoc)?,
                '\\' | '$' | '`' => self.script.extend(['\\', letter]),
                _ => self.script.push(letter),
            }
        }
        Ok(())
    }
}
