//! A file at a `root://` URL, through the POSIX layer of XRootD's own client, which is loaded at the first such URL.
//!
//! That layer is a class of static functions on C's types, whose names and signatures are the same in XRootD 4 to 6.
//! Each function here makes one attempt.

#![allow(unsafe_code, reason = "it calls a library that is loaded at run time")]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use super::credentials::{Token, advice};
use super::retry::BROKEN;
use super::{Version, in_background, without_query};
use crate::storage::{parse, timeout, too_slow, variable};

pub const LIBRARY_VARIABLE: &str = "CUTFLOW_XROOTD_LIBRARY";
pub const USUAL_PORT: u16 = 1094;
/// The protocol allows 1,024 of up to 2 MB each.
pub const RANGES_PER_REQUEST: usize = 1000;

const SCHEMES: [&str; 4] = ["root://", "roots://", "xroot://", "xroots://"];
/// Of XRootD 6, 5 and 4.
const LIBRARY_NAMES: [&str; 3] = ["libXrdPosix.so.6", "libXrdPosix.so.3", "libXrdPosix.so.2"];
const HOW_TO_GET: &str = "Install it with `conda install -c conda-forge xrootd`, `dnf install xrootd-client` or \
    `apt install xrootd-client`, or name libXrdPosix.so in CUTFLOW_XROOTD_LIBRARY. Many servers also take https://";
/// All the ways to log in but `ztn`, which hands over the bearer token.
const LOGINS_WITHOUT_TOKEN: &str = "gsi,krb5,sss,unix,host";
const MAX_OPEN_FILES: c_int = 16_384;
const DOWNLOAD_BYTES_AT_ONCE: usize = 8 << 20;
/// A request that the server has taken on, such as to fetch a file from tape, may last this many timeouts.
const TIMEOUTS_PER_REQUEST: c_int = 30;
/// What the library makes of a failed login.
const EAUTH: c_int = 52;

/// `XrdOucIOVec`.
#[repr(C)]
struct Chunk {
    offset: i64,
    size: c_int,
    info: c_int,
    data: *mut u8,
}

struct Library {
    open: unsafe extern "C" fn(*const c_char, c_int, c_uint, *mut c_void) -> c_int,
    close: unsafe extern "C" fn(c_int) -> c_int,
    stat: unsafe extern "C" fn(*const c_char, *mut libc::stat) -> c_int,
    checksum: unsafe extern "C" fn(*const c_char, *mut i64, *mut c_char, c_int) -> c_int,
    read: unsafe extern "C" fn(c_int, *mut u8, usize, i64) -> isize,
    read_chunks: unsafe extern "C" fn(c_int, *const Chunk, c_int) -> isize,
    open_folder: unsafe extern "C" fn(*const c_char) -> *mut c_void,
    next_name: unsafe extern "C" fn(*mut c_void) -> *const libc::dirent,
    close_folder: unsafe extern "C" fn(*mut c_void) -> c_int,
}

/// Each call holds it, so that the library is not taken down under one when the program ends.
static CALLS: RwLock<()> = RwLock::new(());

extern "C" fn await_calls() {
    std::mem::forget(CALLS.try_write_for(Duration::from_secs(2)));
}

/// First where the system looks, and then beside an `xrdcp` on the path, as in a conda environment.
fn candidates() -> Vec<PathBuf> {
    if let Some(named) = variable(&[LIBRARY_VARIABLE]) {
        return vec![named.into()];
    }
    let mut folders = vec![PathBuf::new()];
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()) {
        if folder.is_absolute()
            && let Ok(program) = folder.join("xrdcp").canonicalize()
            && let Some(prefix) = program.ancestors().nth(2)
        {
            folders.extend([prefix.join("lib"), prefix.join("lib64")]);
        }
    }
    folders.iter().flat_map(|folder| LIBRARY_NAMES.map(|name| folder.join(name))).collect()
}

/// # Safety
/// `F` must be the type of the function that has this name.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> io::Result<F> {
    // SAFETY: the library is open, and a pointer to a function has the size of any other.
    unsafe {
        let address = libc::dlsym(library, name.as_ptr());
        if address.is_null() {
            return Err(io::Error::other(format!("XRootD's client library lacks {name:?}. {HOW_TO_GET}")));
        }
        Ok(std::mem::transmute_copy(&address))
    }
}

fn load() -> io::Result<Library> {
    let open = |path: PathBuf| {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the path is a C string. The library is never closed.
        Some(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) }).filter(|open| !open.is_null())
    };
    let missing =
        || io::Error::other(format!("root:// needs XRootD's client library, which is not here. {HOW_TO_GET}"));
    let library = candidates().into_iter().find_map(open).ok_or_else(missing)?;
    let seconds = timeout()?.as_secs().clamp(1, 1000) as c_int;
    // SAFETY: the names spell out the signatures, which the types repeat. The class has no fields to construct.
    unsafe {
        let construct: unsafe extern "C" fn(*mut u64, c_int, c_int, c_int) =
            function(library, c"_ZN14XrdPosixXrootdC1Eiii")?;
        // With a negative limit it numbers its files without taking any of the system's descriptors.
        construct(Box::leak(Box::new(0)), -MAX_OPEN_FILES, 0, 0);
        // By default it tries a dead server for ten minutes, and then for half an hour no more. `XRD_*` still win.
        let set: unsafe extern "C" fn(*const c_char, c_int) = function(library, c"_ZN14XrdPosixConfig6SetEnvEPKci")?;
        set(c"ConnectionWindow".as_ptr(), seconds);
        set(c"ConnectionRetry".as_ptr(), 1);
        set(c"StreamTimeout".as_ptr(), seconds);
        set(c"RequestTimeout".as_ptr(), TIMEOUTS_PER_REQUEST * seconds);
        set(c"StreamErrorWindow".as_ptr(), 0);
        set(c"TimeoutResolution".as_ptr(), 1);
        libc::atexit(await_calls);
        Ok(Library {
            open: function(library, c"_ZN14XrdPosixXrootd4OpenEPKcijP16XrdPosixCallBack")?,
            close: function(library, c"_ZN14XrdPosixXrootd5CloseEi")?,
            stat: function(library, c"_ZN14XrdPosixXrootd4StatEPKcP4stat")?,
            checksum: function(library, c"_ZN14XrdPosixXrootd11QueryChksumEPKcRlPci")?,
            read: function(library, c"_ZN14XrdPosixXrootd5PreadEiPvml")?,
            read_chunks: function(library, c"_ZN14XrdPosixXrootd5VReadEiPK11XrdOucIOVeci")?,
            open_folder: function(library, c"_ZN14XrdPosixXrootd7OpendirEPKc")?,
            next_name: function(library, c"_ZN14XrdPosixXrootd7ReaddirEP11__dirstream")?,
            close_folder: function(library, c"_ZN14XrdPosixXrootd8ClosedirEP11__dirstream")?,
        })
    }
}

fn library() -> io::Result<&'static Library> {
    static LIBRARY: OnceLock<io::Result<Library>> = OnceLock::new();
    LIBRARY.get_or_init(load).as_ref().map_err(|error| io::Error::other(error.to_string()))
}

pub fn is_xrootd(url: &str) -> bool {
    SCHEMES.iter().any(|scheme| url.starts_with(scheme))
}

struct Descriptor(c_int);

impl Drop for Descriptor {
    fn drop(&mut self) {
        let number = self.0;
        in_background(move || {
            let _call = CALLS.read();
            if let Ok(library) = library() {
                // SAFETY: it is open, and nothing else holds it.
                unsafe { (library.close)(number) };
            }
        });
    }
}

/// A file that is opened at its first read, and again after a failure.
#[derive(Default)]
pub struct Handle(Mutex<Option<Arc<Descriptor>>>);

#[derive(Clone, Serialize, Deserialize)]
pub struct XrootdFile {
    url: String,
}

impl XrootdFile {
    pub fn at(url: &str) -> io::Result<Self> {
        parse(url)?;
        Ok(Self { url: url.to_owned() })
    }

    /// A file in this folder.
    pub fn child(&self, name: &str) -> Self {
        let (folder, query) = self.url.split_at(without_query(&self.url).len());
        Self { url: format!("{folder}{name}{query}") }
    }

    /// The library would give the token to any server that asks. The URL forbids that, also after a redirect, unless
    /// the token is meant for this host. Options for the library come from nowhere else, as they can name credentials.
    fn guarded_url(&self) -> io::Result<CString> {
        let (plain, query) = self.url.split_once('?').unwrap_or((&self.url, ""));
        let is_for_server = |field: &&str| !field.is_empty() && !field.starts_with("xrd.");
        let mut fields = Vec::from_iter(query.split('&').filter(is_for_server).map(str::to_owned));
        let url = parse(&self.url)?;
        if !Token::find().ok().flatten().is_some_and(|token| token.is_meant_for(&url)) {
            let chosen = variable(&["XrdSecPROTOCOL"]).unwrap_or_else(|| LOGINS_WITHOUT_TOKEN.to_owned());
            let logins = Vec::from_iter(chosen.split(',').filter(|login| *login != "ztn").chain(["host"]));
            fields.push(format!("xrd.wantprot={}", logins.join(",")));
        }
        let mark = if fields.is_empty() { "" } else { "?" };
        CString::new(format!("{plain}{mark}{}", fields.join("&"))).map_err(|_| ErrorKind::InvalidInput.into())
    }

    /// Makes a call, for which `None` is a failure that `errno` explains.
    fn call<T>(&self, call: impl FnOnce(&Library) -> Option<T>) -> io::Result<T> {
        let library = library()?;
        let _call = CALLS.read();
        if let Some(result) = call(library) {
            return Ok(result);
        }
        let error = io::Error::last_os_error();
        Err(match error.raw_os_error().unwrap_or_default() {
            libc::ENOENT => error,
            libc::EACCES | libc::EPERM | EAUTH => io::Error::new(
                ErrorKind::PermissionDenied,
                format!("it refuses access. {}", advice(&parse(&self.url)?)),
            ),
            libc::ETIMEDOUT | libc::ETIME => too_slow(),
            libc::EINVAL | libc::EISDIR | libc::ENOTDIR | libc::ENOTSUP | libc::ESPIPE => io::Error::other(error),
            _ => io::Error::new(BROKEN, format!("the server fails, or cannot be reached: {error}")),
        })
    }

    fn stat(&self) -> io::Result<libc::stat> {
        let url = self.guarded_url()?;
        // SAFETY: `stat` is plain numbers, and the call fills it.
        self.call(|library| unsafe {
            let mut stat = std::mem::zeroed();
            ((library.stat)(url.as_ptr(), &raw mut stat) == 0).then_some(stat)
        })
    }

    pub fn is_folder(&self) -> io::Result<bool> {
        Ok(self.stat()?.st_mode & libc::S_IFMT == libc::S_IFDIR)
    }

    /// `None` if the server keeps none.
    fn checksum(&self) -> io::Result<Option<String>> {
        let url = self.guarded_url()?;
        let mut text = [0u8; 256];
        let room = text.len() as c_int - 1;
        // SAFETY: the call writes a date, and at most `room` bytes.
        let asked = self.call(|library| unsafe {
            ((library.checksum)(url.as_ptr(), &mut 0, text.as_mut_ptr().cast(), room) > 0).then_some(())
        });
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        Ok(asked.ok().map(|()| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    fn dates(&self) -> io::Result<Version> {
        let stat = self.stat()?;
        if stat.st_mode & libc::S_IFMT == libc::S_IFDIR {
            return Err(io::Error::other("it is a folder. Name its files with a glob, such as *.root"));
        }
        let modified = Some(stat.st_mtime);
        let changed = Some(stat.st_ctime);
        Ok(Version { size: Some(stat.st_size as u64), modified, changed, ..Version::default() })
    }

    pub fn look(&self) -> io::Result<Version> {
        let (dates, mut checksum) = rayon::join(|| self.dates(), || self.checksum());
        let dates = dates?;
        // The checksum of a file that has just changed could be of another state than its dates.
        if dates.settle() {
            checksum = self.checksum();
        }
        Ok(Version { checksum: checksum?, ..dates })
    }

    pub fn still_has(&self, version: &Version) -> io::Result<bool> {
        let now = Version { checksum: version.checksum.clone(), ..self.dates()? };
        // A redirector may have chosen another replica.
        Ok(now == *version || (now.size == version.size && now.checksum.is_some() && self.checksum()? == now.checksum))
    }

    /// Lists the names in this folder.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let url = self.guarded_url()?;
        // SAFETY: the folder is open until it is closed here, and each entry lasts until the next is asked for.
        self.call(|library| unsafe {
            let folder = Some((library.open_folder)(url.as_ptr())).filter(|folder| !folder.is_null())?;
            let mut names = Vec::new();
            loop {
                let entry = (library.next_name)(folder);
                if entry.is_null() {
                    break;
                }
                names.push(CStr::from_ptr((&raw const (*entry).d_name).cast()).to_string_lossy().into_owned());
            }
            (library.close_folder)(folder);
            Some(names)
        })
    }

    fn open(&self) -> io::Result<Descriptor> {
        let url = self.guarded_url()?;
        // SAFETY: the URL is a C string. Without a callback, the call waits.
        let open = |library: &Library| unsafe { (library.open)(url.as_ptr(), libc::O_RDONLY, 0, std::ptr::null_mut()) };
        self.call(|library| Some(open(library)).filter(|&number| number >= 0).map(Descriptor))
    }

    pub fn fetch(&self, handle: &Handle, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
        let file = match &mut *handle.0.lock() {
            Some(file) => file.clone(),
            closed => closed.insert(self.open()?.into()).clone(),
        };
        let mut buffers = Vec::from_iter(ranges.iter().map(|range| vec![0; (range.end - range.start) as usize]));
        let chunk = |(range, buffer): (&Range<u64>, &mut Vec<u8>)| Chunk {
            offset: range.start as i64,
            size: buffer.len() as c_int,
            info: 0,
            data: buffer.as_mut_ptr(),
        };
        let chunks = Vec::from_iter(ranges.iter().zip(&mut buffers).map(chunk));
        // SAFETY: each chunk points at a buffer of its size. The call fails unless it fills them all.
        let read = |library: &Library| unsafe { (library.read_chunks)(file.0, chunks.as_ptr(), chunks.len() as c_int) };
        let result = self.call(|library| (read(library) >= 0).then_some(()));
        if result.is_err() {
            handle.0.lock().take();
        }
        result.map(|()| buffers)
    }

    pub fn download(&self, out: &mut dyn Write) -> io::Result<()> {
        let file = self.open()?;
        let mut buffer = vec![0; DOWNLOAD_BYTES_AT_ONCE];
        let mut position = 0;
        loop {
            // SAFETY: the call writes at most the buffer's length.
            let mut read =
                |library: &Library| unsafe { (library.read)(file.0, buffer.as_mut_ptr(), buffer.len(), position) };
            let count = self.call(|library| usize::try_from(read(library)).ok())?;
            if count == 0 {
                return Ok(());
            }
            out.write_all(&buffer[..count])?;
            position += count as i64;
        }
    }
}
