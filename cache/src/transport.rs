//! What lies between object_store and the network: patience with a busy server, and
//! tolerance of answers that object_store would refuse whole.

use std::time::{Duration, Instant};

use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::path::Path;

/// "Too many requests", and S3's "slow down".
const BUSY: [u16; 2] = [429, 503];
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// In a listing, it stands for each `/` of a key that is no [`Path`], such as `a//b` or a folder's marker `a/`.
pub const ODD_SLASH: &str = "\u{e000}";

#[derive(Debug)]
pub struct Connector {
    /// How long a server may go on saying that it is busy.
    pub patience: Duration,
    pub uses_tls: bool,
}

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = crate::served::anonymous_client(self.uses_tls)
            .map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })?;
        Ok(HttpClient::new(Transport { client: HttpClient::new(client), patience: self.patience }))
    }
}

#[derive(Debug)]
struct Transport {
    client: HttpClient,
    patience: Duration,
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut response = self.when_not_busy(&request).await?;
        // A date in another format only means that the file's age is unknown.
        let date = response.headers().get("last-modified").map(|date| date.to_str().unwrap_or_default());
        if date.is_some_and(|date| chrono::DateTime::parse_from_rfc2822(date).is_err()) {
            response.headers_mut().remove("last-modified");
        }
        let is_listing = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "list-type=2"));
        if !is_listing {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let listing = mark_odd_keys(&String::from_utf8_lossy(&body.bytes().await?));
        Ok(HttpResponse::from_parts(head, listing.into()))
    }
}

impl Transport {
    async fn when_not_busy(&self, request: &HttpRequest) -> Result<HttpResponse, HttpError> {
        let start = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            let response = self.client.execute(request.clone()).await?;
            if !BUSY.contains(&response.status().as_u16()) {
                return Ok(response);
            }
            if start.elapsed() + pause > self.patience {
                // An error of this kind is not tried again.
                let message = format!("it stays busy ({})", response.status());
                return Err(HttpError::new(HttpErrorKind::Unknown, std::io::Error::other(message)));
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

/// object_store fails a whole listing for one key that is no [`Path`], and takes a folder's marker for a file.
fn mark_odd_keys(listing: &str) -> String {
    let mut marked = String::with_capacity(listing.len());
    for piece in listing.split_inclusive("<Key>") {
        match piece.split_once("</Key>") {
            Some((key, rest)) if Path::parse(key).is_err() || key.ends_with('/') => {
                marked += &key.replace('/', ODD_SLASH);
                marked += "</Key>";
                marked += rest;
            }
            _ => marked += piece,
        }
    }
    marked
}
