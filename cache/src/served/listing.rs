//! Globs in WebDAV and XRootD, which list one folder at a time.

use std::io;

use percent_encoding::{percent_decode_str, utf8_percent_encode};
use quick_xml::events::Event;
use rayon::prelude::*;

use super::bucket::RESERVED;
use super::retry::{Patience, with_retries};
use super::web::parse_date;
use super::{Location, naming, without_query};

/// `?` starts a query.
const WILDCARDS: [char; 2] = ['*', '['];
pub const GLOB_OPTIONS: glob::MatchOptions =
    glob::MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// What WebDAV says of a file or a folder.
#[derive(Default)]
pub struct DavEntry {
    /// Its path or its URL, with escapes.
    href: String,
    pub size: Option<u64>,
    pub modified: Option<i64>,
    pub is_folder: bool,
}

/// Reads the entries in an answer to PROPFIND.
pub fn entries_in(xml: &str) -> Option<Vec<DavEntry>> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let mut entries = Vec::new();
    let mut entry = DavEntry::default();
    let mut text_start = 0;
    loop {
        let position = reader.buffer_position() as usize;
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => {
                entry.is_folder |= tag.local_name().as_ref() == "collection";
                text_start = reader.buffer_position() as usize;
            }
            Event::End(tag) => {
                let text = xml.get(text_start..position)?.trim();
                match tag.local_name().as_ref() {
                    "href" if entry.href.is_empty() => entry.href = quick_xml::escape::unescape(text).ok()?.into(),
                    "getcontentlength" => entry.size = entry.size.or(text.parse().ok()),
                    "getlastmodified" => entry.modified = entry.modified.or(parse_date(text)),
                    "response" => entries.push(std::mem::take(&mut entry)),
                    _ => {}
                }
            }
            Event::Eof => return Some(entries),
            _ => {}
        }
    }
}

fn steps(path: &str) -> Vec<String> {
    let path = path.split_once("://").map_or(path, |(_, rest)| rest.split_once('/').unwrap_or_default().1);
    let steps = path.split('/').filter(|step| !step.is_empty());
    steps.map(|step| percent_decode_str(step).decode_utf8_lossy().into_owned()).collect()
}

/// The URLs of the folders, or else of the files, whose names match in the folder at a URL that ends in `/`.
fn matches_in(folder: &str, query: &str, glob: &glob::Pattern, wants_folders: bool) -> io::Result<Vec<String>> {
    let matches = |name: &str| glob.matches_with(name, GLOB_OPTIONS);
    let mut urls = Vec::new();
    match Location::at(&format!("{folder}{query}"))? {
        Location::Web(place) => {
            let own_steps = steps(folder);
            for entry in with_retries(Patience::Little, || place.properties("1"))? {
                let steps = steps(&entry.href);
                let Some(name) = steps.last() else { continue };
                if steps != own_steps && entry.is_folder == wants_folders && matches(name) {
                    urls.push(format!("{folder}{}", utf8_percent_encode(name, RESERVED)));
                }
            }
        }
        Location::Xrootd(place) => {
            let names = with_retries(Patience::Little, || place.names())?;
            let is_wanted = |name: &String| {
                let is_folder = with_retries(Patience::Little, || place.child(name).is_folder())?;
                Ok((is_folder == wants_folders).then(|| format!("{folder}{name}")))
            };
            let found = names.par_iter().filter(|name| matches(name)).map(is_wanted).collect::<io::Result<Vec<_>>>()?;
            urls.extend(found.into_iter().flatten());
        }
    }
    Ok(urls)
}

/// The URLs that a pattern names, sorted. Plain HTTP has no folders, so its URLs stand for themselves.
pub fn expand(pattern: &str) -> io::Result<Vec<String>> {
    let (plain, query) = pattern.split_at(without_query(pattern).len());
    let (scheme, rest) = plain.split_once("://").unwrap_or_default();
    let (host, path) = rest.split_once('/').unwrap_or_default();
    if scheme.starts_with("http") || !path.contains(WILDCARDS) {
        return Ok(vec![pattern.to_owned()]);
    }
    // This refuses a password, before any message can show it.
    Location::at(pattern)?;
    if path.contains("**") {
        return Err(io::Error::other(format!("{plain}: `**` works only in a bucket. Write a `*` for each folder")));
    }
    let mut urls = vec![format!("{scheme}://{host}")];
    let mut steps = path.split('/').peekable();
    while let Some(step) = steps.next() {
        if !step.contains(WILDCARDS) {
            urls = urls.iter().map(|url| format!("{url}/{step}")).collect();
            continue;
        }
        let glob = glob::Pattern::new(step).map_err(|error| naming(plain, io::Error::other(error)))?;
        let wants_folders = steps.peek().is_some();
        let list = |url: &String| match matches_in(&format!("{url}/"), query, &glob, wants_folders) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            found => found.map_err(|error| naming(url, error)),
        };
        urls = urls.par_iter().map(list).collect::<io::Result<Vec<_>>>()?.concat();
    }
    urls.sort_by_cached_key(|url| Vec::from_iter(percent_decode_str(url)));
    urls.dedup();
    Ok(urls.into_iter().map(|url| url + query).collect())
}
