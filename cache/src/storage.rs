//! Files in a folder, an S3 bucket or on a web server, behind calls that block and that give up on a slow server.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::http::HttpBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;
use url::Url;

use crate::transport::Connector;

const TIMEOUT_VARIABLE: &str = "CUTFLOW_REMOTE_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// In bytes a second. A transfer gets the timeout, and the time that its size takes at this rate.
const SLOWEST_RATE: f64 = 1e5;
/// Of a request that fails. One that finds the server busy is repeated for longer.
const RETRIES: usize = 2;
/// The share of the timeout that may go to waiting for a busy server. The rest is for its answer.
const BUSY_SHARE: f64 = 0.8;

/// The variables that hold the keys to S3: the key's id, the secret, and the token of a temporary key.
pub const CREDENTIALS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

pub(crate) struct Storage {
    store: Box<dyn ObjectStore>,
    timeout: Duration,
    /// Servers quote requests in their errors, so these are taken out of every message.
    secrets: Vec<String>,
}

fn variable(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
}

/// Made at the first request. It is never dropped, so a request that hangs cannot hold up the program's end.
fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
    let build = || tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    RUNTIME.get_or_init(build).as_ref().map_err(|error| io::Error::other(error.to_string()))
}

fn timeout() -> io::Result<Duration> {
    let Some(text) = variable(&[TIMEOUT_VARIABLE]) else { return Ok(DEFAULT_TIMEOUT) };
    let timeout = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    timeout.ok_or_else(|| io::Error::other(format!("{TIMEOUT_VARIABLE} is a number of seconds")))
}

fn connector() -> io::Result<Connector> {
    Ok(Connector { patience: timeout()?.mul_f64(BUSY_SHARE) })
}

fn options() -> (ClientOptions, RetryConfig) {
    // Plain http is used only where an address says so. Timing is left to `Storage::within`.
    let client = ClientOptions::new().with_allow_http(true).with_timeout_disabled().with_connect_timeout_disabled();
    (client, RetryConfig { max_retries: RETRIES, ..RetryConfig::default() })
}

/// The error does not repeat the address, which may hold a password.
pub(crate) fn parse(address: &str) -> io::Result<Url> {
    let url = Url::parse(address).map_err(|error| io::Error::other(format!("it is not a valid address: {error}")))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(io::Error::other("an address cannot hold a user's name or a password"));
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

impl Storage {
    fn new(store: object_store::Result<impl ObjectStore>, secrets: Vec<String>) -> io::Result<Self> {
        Ok(Self { store: Box::new(store.map_err(|error| plain(&error, &secrets))?), timeout: timeout()?, secrets })
    }

    /// Paths start at the file system's root.
    pub fn local() -> io::Result<Self> {
        Self::new(Ok(LocalFileSystem::new()), Vec::new())
    }

    /// Makes no request. A client without keys would ask the network for some, so there is never such a client.
    pub fn s3(bucket: &str) -> io::Result<Self> {
        let [Some(id), Some(secret), token] = CREDENTIALS.map(|name| variable(&[name])) else {
            let [id, secret, _] = CREDENTIALS;
            return Err(io::Error::other(format!(
                "S3 needs keys: set {id} and {secret}, and AWS_ENDPOINT_URL unless the server is Amazon's"
            )));
        };
        let secrets: Vec<String> = [&id, &secret].into_iter().chain(&token).cloned().collect();
        if !secrets.iter().all(|secret| secret.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(io::Error::other("one of the S3 keys holds a space, a line break or another odd character"));
        }
        let (client, retry) = options();
        let mut builder =
            AmazonS3Builder::new().with_http_connector(connector()?).with_client_options(client).with_retry(retry);
        builder = builder.with_bucket_name(bucket).with_access_key_id(id).with_secret_access_key(secret);
        if let Some(token) = token {
            builder = builder.with_token(token);
        }
        if let Some(region) = variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]) {
            builder = builder.with_region(region);
        }
        if let Some(endpoint) = variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]) {
            let url = parse(&endpoint).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            let expected = || io::Error::other("AWS_ENDPOINT_URL must look like https://HOST or http://HOST:PORT");
            builder = builder.with_endpoint(url.ok_or_else(expected)?.as_str().trim_end_matches('/'));
        }
        Self::new(builder.build(), secrets)
    }

    /// The empty path is `url` itself, letter for letter. Its query may be a signature.
    pub fn web(url: &Url) -> io::Result<Self> {
        let (client, retry) = options();
        let store = HttpBuilder::new().with_url(url.as_str()).with_client_options(client).with_retry(retry);
        Self::new(
            store.with_http_connector(connector()?).build(),
            url.query().filter(|query| !query.is_empty()).map(str::to_owned).into_iter().collect(),
        )
    }

    fn allowance(&self, bytes: u64) -> Duration {
        self.timeout + Duration::from_secs_f64(bytes as f64 / SLOWEST_RATE)
    }

    fn within<T>(&self, limit: Duration, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        match runtime()?.block_on(async { tokio::time::timeout(limit, request).await }) {
            Ok(result) => result.map_err(|error| plain(&error, &self.secrets)),
            Err(_) => Err(self.too_slow()),
        }
    }

    fn too_slow(&self) -> io::Error {
        let message = format!("it is too slow to answer ({TIMEOUT_VARIABLE} allows {:?})", self.timeout);
        io::Error::new(io::ErrorKind::TimedOut, message)
    }

    /// A missing file is an error of the kind `NotFound`, here and below.
    pub fn head(&self, path: &Path) -> io::Result<ObjectMeta> {
        self.within(self.timeout, self.store.head(path))
    }

    /// Refuses a file of more than `max_bytes`.
    pub fn get(&self, path: &Path, max_bytes: u64, into: &mut dyn Write) -> io::Result<ObjectMeta> {
        let start = std::time::Instant::now();
        let found = self.within(self.timeout, self.store.get(path))?;
        let meta = found.meta.clone();
        let mut chunks = found.into_stream();
        let mut received = 0;
        if meta.size > max_bytes {
            return Err(io::Error::other(format!("{path} is past the limit of {max_bytes} bytes")));
        }
        while let Some(chunk) = self.within(self.timeout, chunks.try_next())? {
            received += chunk.len() as u64;
            if start.elapsed() > self.allowance(received) {
                return Err(self.too_slow());
            }
            into.write_all(&chunk)?;
        }
        Ok(meta)
    }

    pub fn put(&self, path: &Path, bytes: Vec<u8>) -> io::Result<()> {
        self.within(self.allowance(bytes.len() as u64), self.store.put(path, bytes.into())).map(drop)
    }

    /// Every file below `folder`.
    pub fn list(&self, folder: &Path) -> io::Result<Vec<ObjectMeta>> {
        let mut files = self.store.list(Some(folder));
        std::iter::from_fn(|| self.within(self.timeout, files.try_next()).transpose()).collect()
    }
}

/// The error's first cause in one line, without the secrets.
fn plain(error: &object_store::Error, secrets: &[String]) -> io::Error {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let text = causes.last().map(ToString::to_string).unwrap_or_default();
    // S3 answers in XML, of which the message is enough.
    let text = text.split_once("<Message>").and_then(|(_, rest)| rest.split_once("</Message>")).map_or(&*text, |m| m.0);
    let text = secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
    let line = text.split(['\n', '<']).next().unwrap_or_default().replace(char::is_control, " ");
    let line = line.trim_start_matches("Server returned non-2xx status code: ").trim_end_matches([':', '.', ' ']);
    let is_missing =
        matches!(error, object_store::Error::NotFound { .. }) && !format!("{error}").contains("NoSuchBucket");
    io::Error::new(if is_missing { io::ErrorKind::NotFound } else { io::ErrorKind::Other }, line)
}
