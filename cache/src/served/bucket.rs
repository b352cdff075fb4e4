//! Finds files in S3, and signs the requests for them.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use object_store::ObjectMeta;
use object_store::aws::{AmazonS3, AwsAuthorizer};
use object_store::client::{HttpRequest, HttpRequestBody};
use object_store::path::Path;
use object_store::signer::Signer;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::HeaderMap;
use url::Url;

use super::listing::GLOB_OPTIONS;
use super::web::{WebFile, strong_tag};
use super::{Location, ServedFile, Ticket, Version, naming};
use crate::Hash;
use crate::storage::{NEEDS_KEYS, S3Access, Storage, split_bucket, within};
use crate::transport::ODD_SLASH;

/// What is escaped in a URL's path.
pub const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');
/// The longest that S3 allows. A job may wait in its queue for days.
const SIGNATURE_LIFE: Duration = Duration::from_hours(7 * 24);

pub struct Bucket {
    name: String,
    access: S3Access,
    client: AmazonS3,
}

impl Bucket {
    pub fn url_of(&self, key: &Path) -> String {
        format!("{}/{}/{}", self.access.endpoint, self.name, utf8_percent_encode(key.as_ref(), RESERVED))
    }

    /// The headers that sign a request. There are none without keys.
    pub fn signature(&self, method: &Method, url: &Url) -> io::Result<HeaderMap> {
        let Some(keys) = &self.access.keys else { return Ok(HeaderMap::new()) };
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.method_mut() = method.clone();
        *request.uri_mut() = url.as_str().parse().map_err(io::Error::other)?;
        AwsAuthorizer::new(keys, "s3", &self.access.region)
            .try_authorize(&mut request, None)
            .map_err(io::Error::other)?;
        Ok(request.into_parts().0.headers)
    }

    /// A URL that reads this one object, and no other. `None` for temporary keys, whose token it would have to hold.
    pub fn url_for_others(&self, key: &Path) -> io::Result<Option<String>> {
        match &self.access.keys {
            None => Ok(Some(self.url_of(key))),
            Some(keys) if keys.token.is_some() => Ok(None),
            Some(_) => {
                let url = within(self.client.signed_url(Method::GET, key, SIGNATURE_LIFE))?;
                Ok(Some(url.map_err(io::Error::other)?.into()))
            }
        }
    }
}

/// In the bytewise order of their keys.
fn matching(storage: &Storage, pattern: &str, first_wildcard: usize) -> io::Result<Vec<ObjectMeta>> {
    let folder = pattern[..first_wildcard].rsplit_once('/').unwrap_or_default().0;
    let glob = glob::Pattern::new(pattern).map_err(io::Error::other)?;
    let mut files = Vec::new();
    for file in storage.list(&Path::parse(folder).map_err(io::Error::other)?)? {
        let key = file.location.as_ref().replace(ODD_SLASH, "/");
        if key.ends_with('/') || !glob.matches_with(&key, GLOB_OPTIONS) {
            continue;
        }
        if key != file.location.as_ref() {
            return Err(io::Error::other(format!(
                "it matches `{key}`, and a key with `//`, `.` or `..` cannot be read"
            )));
        }
        files.push(file);
    }
    files.sort_by(|a, b| a.location.cmp(&b.location));
    Ok(files)
}

/// The files that what follows `s3://` names.
pub fn find(pattern: &str) -> io::Result<Vec<ServedFile>> {
    let (name, key) = split_bucket(pattern)?;
    let access = S3Access::from_environment()?;
    let client = access.client(name)?;
    let storage = Storage::new(client.clone(), access.secrets());
    let files = match key.find(['*', '?', '[']) {
        None => storage.head(&Path::parse(key).map_err(io::Error::other)?).map(|file| vec![file]),
        Some(wildcard) => matching(&storage, key, wildcard),
    };
    let files = files.map_err(|error| {
        let lacks_keys = access.keys.is_none() && error.kind() == io::ErrorKind::PermissionDenied;
        let error = if lacks_keys { io::Error::other(format!("it is not public. {NEEDS_KEYS}")) } else { error };
        naming(&format!("s3://{pattern}"), error)
    })?;
    let bucket = Arc::new(Bucket { name: name.to_owned(), access, client });
    let served = |file: ObjectMeta| {
        let tag = file.e_tag.as_deref().and_then(strong_tag);
        ServedFile::from(Ticket {
            shown: format!("s3://{name}/{}", file.location),
            url: Hash::of(bucket.url_of(&file.location).as_bytes()),
            has_query: false,
            is_on_a_node: false,
            version: Version { size: Some(file.size), tag, ..Version::default() },
            location: Location::Web(WebFile::in_bucket(&bucket, file.location)),
        })
    };
    Ok(files.into_iter().map(served).collect())
}
