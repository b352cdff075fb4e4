//! Files in a folder or an S3 bucket, behind calls that block and that give up on a slow server.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsCredential};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;
use url::Url;

use crate::transport::Connector;

pub(crate) const TIMEOUT_VARIABLE: &str = "CUTFLOW_REMOTE_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// In bytes a second. A transfer gets the timeout, and the time that its size takes at this rate.
const SLOWEST_RATE: f64 = 1e5;
/// Of a request that fails. One that finds the server busy is repeated for longer.
const RETRIES: usize = 2;
const DEFAULT_REGION: &str = "us-east-1";
/// The share of the timeout that may go to waiting for a busy server. The rest is for its answer.
const BUSY_SHARE: f64 = 0.8;

/// The variables that hold the keys to S3: the key's id, the secret, and the token of a temporary key.
pub const CREDENTIALS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
pub(crate) const NEEDS_KEYS: &str = "S3 needs keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL unless the server is Amazon's";

pub(crate) struct Storage {
    store: Box<dyn ObjectStore>,
    /// Servers quote requests in their errors, so these are taken out of every message.
    secrets: Vec<String>,
}

pub(crate) fn variable(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
}

/// Made at the first request. It is never dropped, so a request that hangs cannot hold up the program's end.
fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
    let build = || tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    RUNTIME.get_or_init(build).as_ref().map_err(|error| io::Error::other(error.to_string()))
}

pub(crate) fn timeout() -> io::Result<Duration> {
    let Some(text) = variable(&[TIMEOUT_VARIABLE]) else { return Ok(DEFAULT_TIMEOUT) };
    let timeout = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    timeout.ok_or_else(|| io::Error::other(format!("{TIMEOUT_VARIABLE} is a number of seconds")))
}

pub(crate) fn allowance(bytes: u64) -> io::Result<Duration> {
    Ok(timeout()? + Duration::from_secs_f64(bytes as f64 / SLOWEST_RATE))
}

pub(crate) fn too_slow() -> io::Error {
    let message = format!("it is too slow to answer ({TIMEOUT_VARIABLE} allows {:?})", timeout().unwrap_or_default());
    io::Error::new(io::ErrorKind::TimedOut, message)
}

fn within_limit<T>(limit: Duration, request: impl Future<Output = T>) -> io::Result<T> {
    runtime()?.block_on(async { tokio::time::timeout(limit, request).await }).map_err(|_| too_slow())
}

/// Waits for a request, for as long as a server may stay silent.
pub(crate) fn within<T>(request: impl Future<Output = T>) -> io::Result<T> {
    within_limit(timeout()?, request)
}

/// The error does not repeat the URL, which may hold a password.
pub(crate) fn parse(address: &str) -> io::Result<Url> {
    let url = Url::parse(address).map_err(|error| io::Error::other(format!("it is not a valid URL: {error}")))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(io::Error::other("a URL cannot hold a user's name or a password"));
    }
    Ok(url)
}

/// The bucket and the key in what follows `s3://`. As for other S3 clients, the key is taken letter for letter.
pub(crate) fn split_bucket(address: &str) -> io::Result<(&str, &str)> {
    let (bucket, key) = address.split_once('/').unwrap_or((address, ""));
    if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return Err(io::Error::other("expected s3://BUCKET/PATH. The keys and the server come from the environment"));
    }
    Ok((bucket, key))
}

/// How S3 is reached, which only the environment says.
pub(crate) struct S3Access {
    /// Without any, only public buckets can be read.
    pub keys: Option<AwsCredential>,
    pub region: String,
    pub endpoint: String,
}

impl S3Access {
    pub fn from_environment() -> io::Result<Self> {
        let keys = match CREDENTIALS.map(|name| variable(&[name])) {
            [Some(key_id), Some(secret_key), token] => Some(AwsCredential { key_id, secret_key, token }),
            [None, None, None] => None,
            _ => return Err(io::Error::other(NEEDS_KEYS)),
        };
        let region = variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or_else(|| DEFAULT_REGION.to_owned());
        let endpoint = variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]);
        let url = parse(&endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com")));
        let Some(url) = url.ok().filter(|url| ["http", "https"].contains(&url.scheme())) else {
            return Err(io::Error::other("AWS_ENDPOINT_URL must look like https://HOST or http://HOST:PORT"));
        };
        let access = Self { keys, region, endpoint: url.as_str().trim_end_matches('/').to_owned() };
        if !access.secrets().iter().all(|secret| secret.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(io::Error::other("one of the S3 keys holds a space, a line break or another odd character"));
        }
        Ok(access)
    }

    pub fn secrets(&self) -> Vec<String> {
        let Some(AwsCredential { key_id, secret_key, token }) = &self.keys else { return Vec::new() };
        [key_id, secret_key].into_iter().chain(token).cloned().collect()
    }

    /// Makes no request.
    pub fn client(&self, bucket: &str) -> io::Result<AmazonS3> {
        let connector =
            Connector { patience: timeout()?.mul_f64(BUSY_SHARE), uses_tls: self.endpoint.starts_with("https") };
        let mut builder = AmazonS3Builder::new()
            .with_http_connector(connector)
            .with_client_options(ClientOptions::new().with_allow_http(true))
            .with_retry(RetryConfig { max_retries: RETRIES, ..RetryConfig::default() })
            .with_bucket_name(bucket)
            .with_region(&self.region)
            .with_endpoint(&self.endpoint)
            .with_skip_signature(self.keys.is_none());
        // A client that is given no keys asks a cloud's metadata service for some. So it always gets some, if empty.
        let (id, secret) = self.keys.as_ref().map_or(("", ""), |keys| (&keys.key_id, &keys.secret_key));
        builder = builder.with_access_key_id(id).with_secret_access_key(secret);
        if let Some(token) = self.keys.as_ref().and_then(|keys| keys.token.as_ref()) {
            builder = builder.with_token(token);
        }
        builder.build().map_err(|error| plain(&error, &self.secrets()))
    }
}

impl Storage {
    pub fn new(store: impl ObjectStore, secrets: Vec<String>) -> Self {
        Self { store: Box::new(store), secrets }
    }

    /// Paths start at the file system's root.
    pub fn local() -> io::Result<Self> {
        timeout().map(|_| Self::new(LocalFileSystem::new(), Vec::new()))
    }

    /// Makes no request, and needs keys.
    pub fn s3(bucket: &str) -> io::Result<Self> {
        let access = S3Access::from_environment()?;
        if access.keys.is_none() {
            return Err(io::Error::other(NEEDS_KEYS));
        }
        Ok(Self::new(access.client(bucket)?, access.secrets()))
    }

    fn within<T>(&self, limit: Duration, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        within_limit(limit, request)?.map_err(|error| plain(&error, &self.secrets))
    }

    /// A missing file is an error of the kind `NotFound`, here and below.
    pub fn head(&self, path: &Path) -> io::Result<ObjectMeta> {
        self.within(timeout()?, self.store.head(path))
    }

    /// Refuses a file of more than `max_bytes`.
    pub fn get(&self, path: &Path, max_bytes: u64, into: &mut dyn Write) -> io::Result<ObjectMeta> {
        let start = std::time::Instant::now();
        let found = self.within(timeout()?, self.store.get(path))?;
        let meta = found.meta.clone();
        let mut chunks = found.into_stream();
        let mut received = 0;
        if meta.size > max_bytes {
            return Err(io::Error::other(format!("{path} is past the limit of {max_bytes} bytes")));
        }
        while let Some(chunk) = self.within(timeout()?, chunks.try_next())? {
            received += chunk.len() as u64;
            if start.elapsed() > allowance(received)? {
                return Err(too_slow());
            }
            into.write_all(&chunk)?;
        }
        Ok(meta)
    }

    pub fn put(&self, path: &Path, bytes: Vec<u8>) -> io::Result<()> {
        self.within(allowance(bytes.len() as u64)?, self.store.put(path, bytes.into())).map(drop)
    }

    /// Every file below `folder`.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<ObjectMeta>> {
        let mut files = self.store.list(Some(folder));
        let timeout = timeout()?;
        std::iter::from_fn(|| self.within(timeout, files.try_next()).transpose()).collect()
    }
}

pub(crate) fn first_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

/// The error's first cause in one line, without the secrets.
fn plain(error: &object_store::Error, secrets: &[String]) -> io::Error {
    let text = first_cause(error);
    // S3 answers in XML, of which the message is enough.
    let text = text.split_once("<Message>").and_then(|(_, rest)| rest.split_once("</Message>")).map_or(&*text, |m| m.0);
    let text = secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
    let line = text.split(['\n', '<']).next().unwrap_or_default().replace(char::is_control, " ");
    let line = line.trim_start_matches("Server returned non-2xx status code: ").trim_end_matches([':', '.', ' ']);
    let kind = match error {
        object_store::Error::NotFound { .. } if !error.to_string().contains("NoSuchBucket") => io::ErrorKind::NotFound,
        _ if error.to_string().contains("403 Forbidden") => io::ErrorKind::PermissionDenied,
        _ => io::ErrorKind::Other,
    };
    io::Error::new(kind, line)
}
