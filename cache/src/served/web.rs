//! A file over HTTP, be it on a web server, in WebDAV or in a bucket. Each function makes one attempt.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Method, Request, Response, StatusCode};
use serde::{Deserialize, Serialize};
use url::Url;

use super::bucket::Bucket;
use super::credentials::{Token, advice};
use super::listing::{DavEntry, entries_in};
use super::multipart::{ContentRange, parts};
use super::retry::{BROKEN, BUSY};
use super::tls::{anonymous_client, client_with_proxy};
use super::{CHANGED, Version};
use crate::storage::{allowance, first_cause, parse, too_slow, within};

const MAX_REDIRECTS: usize = 10;
/// Apache takes no more by default, and the header stays within the usual 8 kB.
const RANGES_PER_REQUEST: usize = 200;
/// More than the headers of one part of an answer take.
const PART_HEADER_BYTES: u64 = 1 << 10;
const MAX_LISTING_BYTES: u64 = 256 << 20;
const MAX_COMPLAINT_BYTES: u64 = 16 << 10;

/// What has been learnt of a server, so that only its first file pays for finding out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Habit {
    OneRangeAtATime,
    /// XRootD gives a date only to PROPFIND. Its `ETag` is the inode's number, which a rewritten file keeps.
    DatesInProperties,
    /// It ends the handshake, as for a proxy that has expired, and may still serve its public files.
    RefusesProxy,
}

static HABITS: Mutex<BTreeSet<(String, Habit)>> = Mutex::new(BTreeSet::new());

fn has_habit(url: &Url, habit: Habit) -> bool {
    HABITS.lock().contains(&(url.origin().ascii_serialization(), habit))
}

fn note_habit(url: &Url, habit: Habit) {
    HABITS.lock().insert((url.origin().ascii_serialization(), habit));
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WebFile {
    url: String,
    /// An object in S3 never changes in place, and each answer has its tag. Grid credentials are not for it.
    is_object: bool,
    /// What signs the requests, with the object's key.
    #[serde(skip)]
    signer: Option<(Arc<Bucket>, object_store::path::Path)>,
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub fn parse_date(text: &str) -> Option<i64> {
    chrono::DateTime::parse_from_rfc2822(text.trim()).ok().map(|date| date.timestamp())
}

pub fn strong_tag(tag: &str) -> Option<String> {
    (!tag.starts_with("W/")).then(|| tag.trim_matches('"').to_owned())
}

fn version_in(response: &Response) -> Version {
    let size = match response.status() {
        StatusCode::OK => header(response, "content-length").and_then(|length| length.parse().ok()),
        _ => header(response, "content-range").and_then(ContentRange::parse).and_then(|range| range.file_size),
    };
    let tag = header(response, "etag").and_then(strong_tag);
    Version { size, tag, modified: header(response, "last-modified").and_then(parse_date), ..Version::default() }
}

fn broken(error: reqwest::Error) -> io::Error {
    let cause = first_cause(&error.without_url());
    if cause.contains("UnknownIssuer") {
        let advice = "Name the folder of its authority in X509_CERT_DIR, or the file in SSL_CERT_FILE";
        return io::Error::other(format!("its certificate is from an unknown authority. {advice}"));
    }
    io::Error::new(BROKEN, cause)
}

fn receive(mut response: Response, max_bytes: u64, out: &mut dyn Write) -> io::Result<()> {
    let start = Instant::now();
    let mut received = 0;
    while let Some(chunk) = within(response.chunk())?.map_err(broken)? {
        received += chunk.len() as u64;
        if received > max_bytes {
            return Err(io::Error::new(ErrorKind::FileTooLarge, "it sends more than it was asked for"));
        }
        if start.elapsed() > allowance(received)? {
            return Err(too_slow());
        }
        out.write_all(&chunk)?;
    }
    Ok(())
}

fn body(response: Response, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(response.content_length().unwrap_or(0).min(max_bytes) as usize);
    receive(response, max_bytes, &mut bytes).map(|()| bytes)
}

impl WebFile {
    pub fn at(url: &str) -> io::Result<Self> {
        let url = url.strip_prefix("dav").map_or_else(|| url.to_owned(), |rest| format!("http{rest}"));
        Ok(Self { url: parse(&url)?.into(), is_object: false, signer: None })
    }

    pub fn in_bucket(bucket: &Arc<Bucket>, key: object_store::path::Path) -> Self {
        Self { url: bucket.url_of(&key), is_object: true, signer: Some((bucket.clone(), key)) }
    }

    /// The same file, for a machine without this one's S3 keys.
    pub fn for_others(&self) -> io::Result<Option<Self>> {
        let Some((bucket, key)) = &self.signer else { return Ok(Some(self.clone())) };
        Ok(bucket.url_for_others(key)?.map(|url| Self { url, is_object: true, signer: None }))
    }

    /// Asks one host, with the credentials that are meant for it.
    fn ask(&self, method: &Method, url: &Url, headers: &HeaderMap) -> io::Result<Response> {
        let uses_tls = url.scheme() == "https";
        let mut headers = headers.clone();
        if url.as_str() == self.url
            && let Some((bucket, _)) = &self.signer
        {
            headers.extend(bucket.signature(method, url)?);
        }
        let is_grid = uses_tls && !self.is_object;
        // A URL that is signed needs no token, and S3 refuses to be given both.
        let is_signed = url.query_pairs().any(|(name, _)| name == "authz" || name.ends_with("Signature"));
        // A token that cannot be read must not keep anyone from public files. A refusal says what is wrong with it.
        let token = if is_grid && !is_signed { Token::find().ok().flatten() } else { None };
        if let Some(token) = token.filter(|token| token.is_meant_for(url)) {
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.secret)).map_err(io::Error::other)?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let send = |client: &reqwest::Client| {
            let mut request = Request::new(method.clone(), url.clone());
            *request.headers_mut() = headers.clone();
            within(async { client.execute(request).await })?.map_err(broken)
        };
        let with_proxy = if is_grid && !has_habit(url, Habit::RefusesProxy) { client_with_proxy() } else { None };
        let Some(with_proxy) = with_proxy else { return send(&anonymous_client(uses_tls)?) };
        match send(with_proxy) {
            Err(error) if error.to_string().contains("fatal alert") => {
                note_habit(url, Habit::RefusesProxy);
                send(&anonymous_client(uses_tls)?)
            }
            answer => answer,
        }
    }

    /// The answer at the end of the redirects, whatever its status.
    fn send(&self, method: &Method, headers: &[(&'static str, &str)]) -> io::Result<Response> {
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            map.insert(*name, value.parse().map_err(io::Error::other)?);
        }
        let mut url = parse(&self.url)?;
        for _ in 0..MAX_REDIRECTS {
            let response = self.ask(method, &url, &map)?;
            if !response.status().is_redirection() {
                return Ok(response);
            }
            let Some(next) = header(&response, "location") else { return Ok(response) };
            let next = url.join(next).ok().filter(|next| ["http", "https"].contains(&next.scheme()));
            url = next.ok_or_else(|| io::Error::other("it redirects to something else than an HTTP URL"))?;
            // A connection serves the next request only once its answer has been read.
            let _ = body(response, MAX_COMPLAINT_BYTES);
        }
        Err(io::Error::other("it redirects without end"))
    }

    /// A server's own words are left out, since they may quote a request with its credentials.
    fn successful(&self, response: Response) -> io::Result<Response> {
        let status = response.status();
        let (kind, message) = match status.as_u16() {
            200..300 => return Ok(response),
            404 | 410 => (ErrorKind::NotFound, status.to_string()),
            401 | 403 if self.is_object => (ErrorKind::PermissionDenied, format!("it refuses access ({status})")),
            401 | 403 => {
                (ErrorKind::PermissionDenied, format!("it refuses access ({status}). {}", advice(response.url())))
            }
            429 | 503 => (BUSY, format!("it stays busy ({status})")),
            408 | 500 | 502 | 504 => (BROKEN, format!("the server fails ({status})")),
            _ => (ErrorKind::Other, format!("the server answers {status}")),
        };
        Err(io::Error::new(kind, message))
    }

    /// With a depth of 0 its own properties, and with 1 also those of the files in it.
    pub fn properties(&self, depth: &str) -> io::Result<Vec<DavEntry>> {
        let method = Method::from_bytes(b"PROPFIND").map_err(io::Error::other)?;
        let response = self.successful(self.send(&method, &[("depth", depth)])?)?;
        let entries = entries_in(&String::from_utf8_lossy(&body(response, MAX_LISTING_BYTES)?));
        entries.filter(|entries| !entries.is_empty()).ok_or_else(|| io::Error::other("its answer is not WebDAV"))
    }

    pub fn look(&self) -> io::Result<Version> {
        let url = parse(&self.url)?;
        if !has_habit(&url, Habit::DatesInProperties) {
            let mut response = self.send(&Method::HEAD, &[])?;
            let status = response.status().as_u16();
            // Some servers, and all signed URLs, answer nothing but GET.
            if (400..429).contains(&status) || status == 501 {
                response = self.send(&Method::GET, &[("range", "bytes=0-0")])?;
                // Only an empty file has no first byte.
                if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
                    return Ok(Version::default());
                }
            }
            let response = self.successful(response)?;
            let version = version_in(&response);
            let is_xrootd = header(&response, "server").is_some_and(|name| name.to_lowercase().starts_with("xrootd"));
            if !is_xrootd || version.modified.is_some() {
                return Ok(version);
            }
        }
        let DavEntry { size, modified, is_folder, .. } = match self.properties("0") {
            Ok(mut entries) => entries.swap_remove(0),
            // The file is then downloaded in each run.
            Err(error) if error.kind() == ErrorKind::Other => return Ok(Version::default()),
            Err(error) => return Err(error),
        };
        note_habit(&url, Habit::DatesInProperties);
        if is_folder {
            return Err(io::Error::other(
                "it is a folder. Name its files with a glob, as in davs://host/folder/*.root",
            ));
        }
        Ok(Version { size, modified, ..Version::default() })
    }

    pub fn still_has(&self, version: &Version) -> io::Result<bool> {
        Ok(self.is_object || self.look()? == *version)
    }

    /// Elsewhere the headers prove nothing, as a file can change while the body is sent, or be sent by another host.
    fn require_version(&self, response: &Response, version: &Version) -> io::Result<()> {
        let is_other = self.is_object && version.tag.is_some() && version_in(response).tag != version.tag;
        if is_other { Err(CHANGED.into()) } else { Ok(()) }
    }

    pub fn ranges_per_request(&self) -> usize {
        let takes_one = self.is_object || parse(&self.url).is_ok_and(|url| has_habit(&url, Habit::OneRangeAtATime));
        if takes_one { 1 } else { RANGES_PER_REQUEST }
    }

    /// `None` if the server turns out to take only one range at a time.
    pub fn fetch(&self, ranges: &[Range<u64>], version: &Version) -> io::Result<Option<Vec<Vec<u8>>>> {
        let listed = Vec::from_iter(ranges.iter().map(|range| format!("{}-{}", range.start, range.end - 1)));
        let response = self.send(&Method::GET, &[("range", &format!("bytes={}", listed.join(",")))])?;
        let fetched = match self.successful(response) {
            Ok(response) => self.take_ranges(response, ranges, version)?,
            Err(error) if ranges.len() > 1 && error.kind() == ErrorKind::Other => None,
            Err(error) => return Err(error),
        };
        if fetched.is_none() && ranges.len() == 1 {
            return Err(io::Error::new(ErrorKind::Unsupported, "it does not send the range that it is asked for"));
        }
        if fetched.is_none() {
            note_habit(&parse(&self.url)?, Habit::OneRangeAtATime);
        }
        Ok(fetched)
    }

    /// `None` unless the answer has all the ranges, and little else.
    fn take_ranges(
        &self,
        response: Response,
        ranges: &[Range<u64>],
        version: &Version,
    ) -> io::Result<Option<Vec<Vec<u8>>>> {
        self.require_version(&response, version)?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            return Ok(None);
        }
        let single = header(&response, "content-range").and_then(ContentRange::parse);
        let max_bytes = ranges.iter().map(|range| range.end - range.start + PART_HEADER_BYTES).sum();
        let body = match body(response, max_bytes) {
            Err(error) if error.kind() == ErrorKind::FileTooLarge => return Ok(None),
            body => body?,
        };
        let parts = match single {
            Some(place) => (place.range.end - place.range.start == body.len() as u64).then(|| vec![(place, &body[..])]),
            None => parts(&body),
        };
        let parts = parts.ok_or_else(|| io::Error::new(BROKEN, "its answer is cut short"))?;
        if parts.iter().any(|(place, _)| place.file_size.is_some() && place.file_size != version.size) {
            return Err(CHANGED.into());
        }
        let take = |wanted: &Range<u64>| {
            let holds = |place: &ContentRange| place.range.start <= wanted.start && wanted.end <= place.range.end;
            let (place, bytes) = parts.iter().find(|(place, _)| holds(place))?;
            Some(bytes[(wanted.start - place.range.start) as usize..(wanted.end - place.range.start) as usize].to_vec())
        };
        Ok(ranges.iter().map(take).collect())
    }

    pub fn download(&self, version: &Version, out: &mut dyn Write) -> io::Result<()> {
        let response = self.successful(self.send(&Method::GET, &[])?)?;
        self.require_version(&response, version)?;
        // Without either, a broken connection would pass for the file's end.
        if header(&response, "content-length").or(header(&response, "transfer-encoding")).is_none() {
            return Err(io::Error::other("the server does not say how long the file is"));
        }
        receive(response, u64::MAX, out)
    }
}
