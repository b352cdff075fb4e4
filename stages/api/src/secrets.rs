//! Keeps the signatures and passwords of URLs out of all that cutflow writes.
//!
//! When a pipeline is loaded, `https://host/a.root?sig=abc123` becomes `https://host/a.root?sig=REDACTED-1`. Stages,
//! keys, reports and messages see only that. The secret stays in this process's memory, and [`reveal`] puts it back
//! where a file is downloaded or a command is started.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::settings::references;

const PLACEHOLDER: &str = "REDACTED-";
/// How the name of a credential ends, as in `X-Amz-Signature` and `access_token`.
const CREDENTIAL_NAMES: [&str; 15] = [
    "sig",
    "signature",
    "token",
    "secret",
    "password",
    "passwd",
    "pwd",
    "credential",
    "auth",
    "authz",
    "authorization",
    "hmac",
    "jwt",
    "key",
    "keyid",
];
/// In these URLs `?` starts a query. `root://` also matches `xroot://`.
const SCHEMES_WITH_QUERIES: [&str; 6] = ["http://", "https://", "dav://", "davs://", "root://", "roots://"];
/// Under a name that is no credential's, a shorter value is taken for a choice, as in `?run=2017B`.
const SHORTEST_SIGNATURE: usize = 8;

/// A shorter secret is masked only in a URL, since any text may happen to hold it.
const SHORTEST_MASKED: usize = 5;

/// A placeholder's number is a position in this list, from 1.
static SECRETS: Mutex<Vec<Secret>> = Mutex::new(Vec::new());

#[derive(Clone, Serialize, Deserialize)]
pub struct Secret {
    value: String,
    /// Whether its name says so. One that is merely long may also be a sample's name.
    is_credential: bool,
}

/// What a text is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextUse {
    /// Its URLs may be fetched, so any long value in a query is taken for a signature.
    Fetching,
    /// It is prose or an expression, whose links must still work. Only what is surely a secret is hidden.
    Reading,
}

/// A value in a URL's query, its user or its password.
pub struct UrlField<'a> {
    pub name: &'a str,
    pub value: &'a str,
    span: Range<usize>,
    /// Whether it surely is in a URL, and not in some other text that holds `?` or `&`.
    in_url: bool,
}

fn secrets() -> MutexGuard<'static, Vec<Secret>> {
    SECRETS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn is_credential_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    CREDENTIAL_NAMES.iter().any(|end| name.ends_with(end))
}

impl UrlField<'_> {
    fn is_secret(&self, purpose: TextUse) -> bool {
        let is_literal = !self.value.starts_with(['$', '=']) && references(self.value).next().is_none();
        if self.value.is_empty() || !is_literal || self.value.starts_with(PLACEHOLDER) {
            return false;
        }
        let is_long = self.in_url && self.value.len() >= SHORTEST_SIGNATURE;
        is_credential_name(self.name)
            || (is_long && (purpose == TextUse::Fetching || secrets().iter().any(|secret| secret.value == self.value)))
    }
}

/// In the order in which they stand in the text.
pub fn fields(text: &str) -> Vec<UrlField<'_>> {
    let mut fields = Vec::new();
    if !text.contains(['?', '&', '@']) {
        return fields;
    }
    let mut start = 0;
    for word in text.split(|c: char| c.is_ascii_whitespace() || "\"'`<>".contains(c)) {
        let mut add = |name, span: Range<usize>, in_url| {
            let span = start + span.start..start + span.end;
            fields.push(UrlField { name, value: &text[span.clone()], span, in_url });
        };
        let mut done = 0;
        if let Some(login) = login(word) {
            let colon = word[login.clone()].find(':').map(|at| login.start + at);
            add("user", login.start..colon.unwrap_or(login.end), true);
            if let Some(colon) = colon {
                add("password", colon + 1..login.end, true);
            }
            done = login.end;
        }
        let may_have_query = SCHEMES_WITH_QUERIES.iter().any(|scheme| word.contains(scheme));
        let has_query = word.contains('?') && (may_have_query || references(word).next().is_some());
        for (at, _) in word.match_indices(['?', '&', '#']).filter(|(at, _)| *at >= done) {
            let piece = word[at + 1..].split(['?', '&', '#', ';', '|', ')', '\\']).next().unwrap_or_default();
            let end = at + 1 + piece.len();
            match piece.split_once('=') {
                Some((name, value)) => add(name, end - value.len()..end, has_query),
                // In a local path or a bucket, `?` is a wildcard.
                None => add("", at + 1..end, may_have_query && word[at..].starts_with('?')),
            }
        }
        start += word.len() + 1;
    }
    fields
}

/// Where `user:password` stands in `scheme://user:password@host`.
fn login(word: &str) -> Option<Range<usize>> {
    let start = word.find("://")? + "://".len();
    let rest = &word[start..];
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    // What follows a host's colon is a port. Anything else is a password, which holds one of those characters.
    let is_cut_short = authority.rsplit_once(':').is_some_and(|(_, port)| {
        !port.starts_with('$') && !port.ends_with(']') && !port.bytes().all(|byte| byte.is_ascii_digit())
    });
    let end = authority.rfind('@').or(if is_cut_short { rest.find('@') } else { None })?;
    Some(start..start + end)
}

/// Keeps a secret, and gives what stands for it.
pub fn placeholder(value: &str, is_credential: bool) -> String {
    let mut secrets = secrets();
    let position = secrets.iter().position(|secret| secret.value == value).unwrap_or(secrets.len());
    if position == secrets.len() {
        secrets.push(Secret { value: value.to_owned(), is_credential });
    }
    format!("{PLACEHOLDER}{}", position + 1)
}

pub fn has_placeholder(text: &str) -> bool {
    text.contains(PLACEHOLDER)
}

fn replace_secrets(text: &str, purpose: TextUse, replacement: impl Fn(&UrlField<'_>) -> String) -> String {
    let mut replaced = String::new();
    let mut done = 0;
    for field in fields(text).iter().filter(|field| field.is_secret(purpose)) {
        replaced += &text[done..field.span.start];
        replaced += &replacement(field);
        done = field.span.end;
    }
    replaced + &text[done..]
}

/// The text with a placeholder for each secret.
pub fn hide(text: &str, purpose: TextUse) -> String {
    replace_secrets(text, purpose, |field| placeholder(field.value, is_credential_name(field.name)))
}

/// For a text that was not hidden when the pipeline was loaded: a line of its file, an argument, a program's log.
/// Each byte of a secret becomes `*`, so positions in the text still hold.
pub fn mask(text: &str) -> String {
    let mut masked = replace_secrets(text, TextUse::Fetching, |field| "*".repeat(field.value.len()));
    for secret in secrets().iter().filter(|secret| secret.is_credential && secret.value.len() >= SHORTEST_MASKED) {
        masked = masked.replace(&secret.value, &"*".repeat(secret.value.len()));
    }
    masked
}

/// Masks the secrets that a program has printed.
pub fn mask_log(path: &Path) -> io::Result<()> {
    if secrets().is_empty() {
        return Ok(());
    }
    let bytes = std::fs::read(path)?;
    let text = String::from_utf8_lossy(&bytes);
    let masked = mask(&text);
    if masked == text { Ok(()) } else { std::fs::write(path, masked) }
}

/// Each placeholder's place in the text, with its secret.
fn placeholders(text: &str) -> Vec<(Range<usize>, String)> {
    let mut found = Vec::new();
    for (start, _) in text.match_indices(PLACEHOLDER) {
        let digits = text[start + PLACEHOLDER.len()..].split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        let position = digits.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        if let Some(secret) = position.and_then(|position| secrets().get(position).cloned()) {
            found.push((start..start + PLACEHOLDER.len() + digits.len(), secret.value));
        }
    }
    found
}

/// The secrets that a text's placeholders stand for.
pub fn behind(text: &str) -> Vec<String> {
    placeholders(text).into_iter().map(|(_, secret)| secret).collect()
}

/// The text as its author wrote it. It must not be stored or shown.
pub fn reveal(text: &str) -> String {
    let mut revealed = text.to_owned();
    for (span, secret) in placeholders(text).into_iter().rev() {
        revealed.replace_range(span, &secret);
    }
    revealed
}

/// For a process that runs this one's tasks, and [`adopt`]s them.
pub fn all() -> Vec<Secret> {
    secrets().clone()
}

pub fn adopt(all: Vec<Secret>) {
    *secrets() = all;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_and_choices_are_not() {
        for (text, masked) in [
            ("https://h/a.csv?X-Amz-Signature=ab&run=2017B", "https://h/a.csv?X-Amz-Signature=**&run=2017B"),
            ("see https://h/a?s=0123456789, then", "see https://h/a?s=*********** then"),
            ("davs://h/a?s=0123456789", "davs://h/a?s=**********"),
            ("xroot://h//a?cap.sym=0123456789", "xroot://h//a?cap.sym=**********"),
            ("https://h/a?0123456789", "https://h/a?**********"),
            ("curl 'https://me:p@ss@h:80/a@b'", "curl 'https://me:****@h:80/a@b'"),
            ("s3://id:a/b@bucket/x", "s3://id:***@bucket/x"),
            ("${params.server}/a?sv=1&sig=ab;ls", "${params.server}/a?sv=1&sig=**;ls"),
        ] {
            assert_eq!(mask(text), masked);
        }
        for harmless in [
            "s3://bucket/run?_and_more.root",
            "https://h:8080/fit@bin=2#a-long-heading",
            "https://h/a?signal=jpsi&token=$TOKEN",
            "flags&key==4",
            "is it élan? yes & no",
        ] {
            assert_eq!(mask(harmless), harmless);
        }
    }

    #[test]
    fn a_hidden_text_is_revealed_whole() {
        let url = "https://me:first-secret@h/a?q=a-long-question&token=second-secret";
        let hidden = hide(url, TextUse::Reading);
        assert!(!hidden.contains("secret") && hidden.contains("a-long-question"), "{hidden}");
        assert_eq!(hide(&hidden, TextUse::Reading), hidden);
        assert_eq!(reveal(&hidden), url);
        assert_eq!(behind(&hidden), ["first-secret", "second-secret"]);
    }
}
