//! Input files on servers: over HTTP, WebDAV, S3 and XRootD.
//!
//! A [`ServedFile`] is one version of one file. A table is read from it by ranges (`ranged`), and anything else is
//! downloaded whole (`download`). Servers keep no old versions, so bytes count only once [`ServedFile::confirm`] has
//! heard, after they arrived, that the file is still the same.

mod bucket;
mod credentials;
mod download;
mod listing;
mod multipart;
mod notes;
mod ranged;
mod retry;
mod tls;
mod web;
mod xrootd;

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use credentials::{GRID_VARIABLES, TOKEN_VARIABLE};
pub use download::Download;
pub use notes::Mounted;
pub(crate) use tls::anonymous_client;

use crate::Hash;
use retry::{Patience, with_retries};
use web::WebFile;
use xrootd::XrootdFile;

/// A smaller file costs fewer requests whole than by ranges.
const MAX_BYTES_TAKEN_WHOLE: u64 = 256 << 10;
/// A date counts in seconds, so a file could change again within its second and keep it.
const TICK: Duration = Duration::from_millis(1100);
/// How far this machine's clock may be from a server's, in seconds.
const CLOCK_ERROR: u64 = 3;
/// Threads that do little but wait for servers.
const WAITING_THREADS: usize = 24;

const ADVICE_FOR_NODES: &str = "This was on a cluster's node. If the nodes cannot reach the server or see your \
    credentials, put `network: false` in the site file";

/// What a server says of a file's state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Version {
    size: Option<u64>,
    /// A strong `ETag`.
    tag: Option<String>,
    /// In seconds since 1970.
    modified: Option<i64>,
    /// The same, for a change that may have set `modified` back.
    changed: Option<i64>,
    /// The replicas of a file differ in their dates, and agree in this.
    checksum: Option<String>,
}

impl Version {
    fn tells_states_apart(&self) -> bool {
        self.size.is_some() && (self.tag.is_some() || self.modified.is_some())
    }

    fn identity(&self) -> String {
        match &self.checksum {
            Some(checksum) => format!("{:?} {checksum}", self.size),
            None => format!("{self:?}"),
        }
    }

    /// Waits until no further write can leave the version as it is. Says whether it had to.
    fn settle(&self) -> bool {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
        let is_recent = self.modified.max(self.changed).is_some_and(|date| date.abs_diff(now) <= CLOCK_ERROR);
        if is_recent {
            std::thread::sleep(TICK);
        }
        is_recent
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum Location {
    Web(WebFile),
    Xrootd(XrootdFile),
}

/// All that another machine needs to read the same version of a file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    /// Without any query, which may be a signature.
    shown: String,
    /// Tells it from other URLs, without showing a signature.
    url: Hash,
    has_query: bool,
    is_on_a_node: bool,
    location: Location,
    version: Version,
}

pub struct ServedFile {
    ticket: Ticket,
    /// How many requests for ranges have been answered.
    answers: AtomicU64,
    /// How many of those came before the server last vouched for the version.
    confirmed: Mutex<u64>,
    /// The first failure is kept, since a reader may take a failed read for a damaged file, or pass over it.
    failure: OnceLock<String>,
    lacks_ranges: AtomicBool,
    notes: notes::PendingNotes,
}

fn waiting_threads() -> Option<&'static rayon::ThreadPool> {
    static POOL: OnceLock<Option<rayon::ThreadPool>> = OnceLock::new();
    let build = || rayon::ThreadPoolBuilder::new().num_threads(WAITING_THREADS).panic_handler(drop).build().ok();
    POOL.get_or_init(build).as_ref()
}

/// Runs `work`, whose parallel iterators mostly wait for servers, on many more threads than there are cores.
pub fn with_waiting_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    match waiting_threads() {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// Starts work on those threads that nothing depends on.
pub fn in_background(work: impl FnOnce() + Send + 'static) {
    if let Some(pool) = waiting_threads() {
        pool.spawn(work);
    }
}

fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or_default()
}

fn naming(url: &str, error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::NotFound => io::Error::new(error.kind(), format!("there is no file {url}")),
        _ => io::Error::new(error.kind(), format!("{url}: {error}")),
    }
}

/// The kind of the error for a file that is no longer the one that was found.
const CHANGED: ErrorKind = ErrorKind::StaleNetworkFileHandle;

impl Location {
    fn at(url: &str) -> io::Result<Self> {
        Ok(if xrootd::is_xrootd(url) { Self::Xrootd(XrootdFile::at(url)?) } else { Self::Web(WebFile::at(url)?) })
    }

    fn look(&self) -> io::Result<Version> {
        match self {
            Self::Web(file) => {
                let version = with_retries(Patience::Little, || file.look())?;
                version.settle();
                Ok(version)
            }
            Self::Xrootd(file) => with_retries(Patience::Little, || file.look()),
        }
    }

    fn still_has(&self, version: &Version) -> io::Result<bool> {
        with_retries(Patience::Much, || match self {
            Self::Web(file) => file.still_has(version),
            Self::Xrootd(file) => file.still_has(version),
        })
    }
}

impl ServedFile {
    /// The files at a URL. A glob's come in the bytewise order of their paths.
    pub fn find(pattern: &str) -> io::Result<Vec<Self>> {
        let files = match pattern.strip_prefix("s3://") {
            Some(rest) => bucket::find(rest)?,
            None => listing::expand(pattern)?.into_par_iter().map(|url| Self::at(&url)).collect::<io::Result<_>>()?,
        };
        if files.is_empty() {
            return Err(io::Error::other(format!("no file matches {}", without_query(pattern))));
        }
        Ok(files)
    }

    fn at(url: &str) -> io::Result<Self> {
        let location = Location::at(url)?;
        let shown = without_query(url).to_owned();
        let version = location.look().map_err(|error| naming(&shown, error))?;
        Ok(Self::from(Ticket {
            has_query: shown != url,
            is_on_a_node: false,
            url: Hash::of(url.as_bytes()),
            shown,
            location,
            version,
        }))
    }

    /// Its URL without any query.
    pub fn shown(&self) -> &str {
        &self.ticket.shown
    }

    /// Tells it from other URLs, without showing a signature.
    pub fn url(&self) -> Hash {
        self.ticket.url
    }

    /// The hash of its URL and its version.
    pub(crate) fn state(&self) -> Hash {
        self.ticket.state()
    }

    /// What may stand for its bytes in a key. That of a URL with a query would let others test guesses at the query,
    /// and would change with each signature.
    pub fn public_state(&self) -> Option<Hash> {
        (!self.ticket.has_query).then(|| self.state())
    }

    fn size(&self) -> u64 {
        self.ticket.version.size.unwrap_or_default()
    }

    /// Whether reading by ranges is safe, and pays.
    pub fn suits_ranges(&self) -> bool {
        self.ticket.version.tells_states_apart() && self.size() > MAX_BYTES_TAKEN_WHOLE
    }

    /// Whether the server has answered a request for a range with the whole file.
    pub fn lacks_ranges(&self) -> bool {
        self.lacks_ranges.load(SeqCst)
    }

    /// `None` if it could not be written without a credential.
    pub fn ticket(&self) -> io::Result<Option<Ticket>> {
        let location = match &self.ticket.location {
            Location::Web(file) => file.for_others()?.map(Location::Web),
            Location::Xrootd(file) => Some(Location::Xrootd(file.clone())),
        };
        Ok(location.map(|location| Ticket { location, is_on_a_node: true, ..self.ticket.clone() }))
    }

    fn ranges_per_request(&self) -> usize {
        match &self.ticket.location {
            Location::Web(file) => file.ranges_per_request(),
            Location::Xrootd(_) => xrootd::RANGES_PER_REQUEST,
        }
    }

    /// The bytes of each range. `None` if the server turns out to take only one range at a time.
    fn fetch(&self, handle: &xrootd::Handle, ranges: &[Range<u64>]) -> io::Result<Option<Vec<Vec<u8>>>> {
        self.require_no_failure()?;
        let fetched = with_retries(Patience::Much, || match &self.ticket.location {
            Location::Web(file) => file.fetch(ranges, &self.ticket.version),
            Location::Xrootd(file) => file.fetch(handle, ranges).map(Some),
        });
        self.answers.fetch_add(1, SeqCst);
        fetched.map_err(|error| self.fail(error))
    }

    fn require_no_failure(&self) -> io::Result<()> {
        match self.failure.get() {
            Some(failure) => Err(io::Error::other(failure.clone())),
            None => Ok(()),
        }
    }

    fn fail(&self, error: io::Error) -> io::Error {
        self.lacks_ranges.fetch_or(error.kind() == ErrorKind::Unsupported, SeqCst);
        // A read past the end of a file that has shrunk fails in many ways.
        let is_final = !retry::is_transient(&error) && ![ErrorKind::Unsupported, CHANGED].contains(&error.kind());
        let has_changed = is_final && self.ticket.location.still_has(&self.ticket.version).is_ok_and(|has| !has);
        let error = self.explain(if has_changed { CHANGED.into() } else { error });
        io::Error::other(self.failure.get_or_init(|| error.to_string()).clone())
    }

    /// Puts the file's name to an error.
    fn explain(&self, error: io::Error) -> io::Error {
        match error.kind() {
            CHANGED => io::Error::other(self.changed()),
            _ if self.ticket.is_on_a_node => {
                io::Error::other(format!("{}. {ADVICE_FOR_NODES}", naming(self.shown(), error)))
            }
            _ => naming(self.shown(), error),
        }
    }

    fn changed(&self) -> String {
        format!("{} changed while it was being read. Run again", self.shown())
    }

    /// Fails unless all reads so far have succeeded, and were of the version that was found.
    pub fn confirm(&self) -> io::Result<()> {
        let needed = self.answers.load(SeqCst);
        let mut confirmed = self.confirmed.lock();
        if *confirmed < needed && self.failure.get().is_none() {
            let answers = self.answers.load(SeqCst);
            match self.ticket.location.still_has(&self.ticket.version) {
                Ok(true) => *confirmed = answers,
                Ok(false) => return Err(self.fail(CHANGED.into())),
                Err(error) => return Err(self.fail(error)),
            }
        }
        self.require_no_failure()
    }
}

impl From<Ticket> for ServedFile {
    fn from(ticket: Ticket) -> Self {
        Self {
            ticket,
            answers: AtomicU64::new(0),
            confirmed: Mutex::new(0),
            failure: OnceLock::new(),
            lacks_ranges: AtomicBool::new(false),
            notes: notes::PendingNotes::default(),
        }
    }
}

impl Ticket {
    /// The hash of its URL and its version.
    pub fn state(&self) -> Hash {
        Hash::of(format!("served {} {}", self.url, self.version.identity()).as_bytes())
    }
}
