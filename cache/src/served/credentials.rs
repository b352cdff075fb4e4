//! Bearer tokens and X.509 proxies, found where the grid's other clients find them.
//!
//! Whoever holds a token can act as its owner. So it goes only over TLS, and only to the hosts that its audience or
//! `CUTFLOW_TOKEN_HOSTS` names. A pipeline file cannot name any.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use url::Url;

use super::xrootd::is_xrootd;
use crate::storage::variable;

/// The variable that holds a token itself.
pub const TOKEN_VARIABLE: &str = "BEARER_TOKEN";
/// The variables that say how servers are reached, and where credentials lie. None holds a secret.
pub const GRID_VARIABLES: [&str; 8] = [
    TOKEN_FILE,
    TOKEN_HOSTS,
    PROXY_FILE,
    AUTHORITIES,
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    super::xrootd::LIBRARY_VARIABLE,
    crate::storage::TIMEOUT_VARIABLE,
];

const TOKEN_FILE: &str = "BEARER_TOKEN_FILE";
const TOKEN_HOSTS: &str = "CUTFLOW_TOKEN_HOSTS";
const PROXY_FILE: &str = "X509_USER_PROXY";
const AUTHORITIES: &str = "X509_CERT_DIR";
const USUAL_AUTHORITIES: &str = "/etc/grid-security/certificates";
/// The audiences with which WLCG tokens and SciTokens name no host.
const ANY_AUDIENCE: [&str; 2] = ["https://wlcg.cern.ch/jwt/v1/any", "ANY"];

#[allow(unsafe_code)]
fn user_id() -> u32 {
    // SAFETY: it takes no argument and cannot fail.
    unsafe { libc::geteuid() }
}

/// In a folder that all may write to, another user could have left it.
fn own_file(path: PathBuf) -> Option<PathBuf> {
    path.metadata().is_ok_and(|file| file.uid() == user_id()).then_some(path)
}

pub fn proxy_file() -> Option<PathBuf> {
    match variable(&[PROXY_FILE]) {
        Some(path) => Some(PathBuf::from(path)).filter(|path| path.exists()),
        None => own_file(format!("/tmp/x509up_u{}", user_id()).into()),
    }
}

/// The folder of the grid's certificate authorities.
pub fn authorities() -> PathBuf {
    variable(&[AUTHORITIES]).unwrap_or_else(|| USUAL_AUTHORITIES.to_owned()).into()
}

pub struct Token {
    pub secret: String,
    /// The variable or the file that holds it.
    place: String,
}

impl Token {
    /// By the steps of "WLCG Bearer Token Discovery". It is looked for at each request, since agents renew the file.
    pub fn find() -> io::Result<Option<Self>> {
        if let Some(token) = Self::of(&variable(&[TOKEN_VARIABLE]).unwrap_or_default(), TOKEN_VARIABLE)? {
            return Ok(Some(token));
        }
        let folder = variable(&["XDG_RUNTIME_DIR"]).unwrap_or_else(|| "/tmp".to_owned());
        let usual = own_file(format!("{folder}/bt_u{}", user_id()).into());
        for path in variable(&[TOKEN_FILE]).map(PathBuf::from).into_iter().chain(usual) {
            let text = match fs_err::read_to_string(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                text => text.map_err(io::Error::other)?,
            };
            if let Some(token) = Self::of(&text, &path.display().to_string())? {
                return Ok(Some(token));
            }
        }
        Ok(None)
    }

    fn of(text: &str, place: &str) -> io::Result<Option<Self>> {
        let secret = text.trim();
        // RFC 6750, section 2.1.
        if !secret.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte)) {
            return Err(io::Error::other(format!("{place} holds something else than a bearer token")));
        }
        Ok((!secret.is_empty()).then(|| Self { secret: secret.to_owned(), place: place.to_owned() }))
    }

    /// Those of a JSON web token. The signature is the server's to check.
    fn claims(&self) -> serde_json::Value {
        let payload = self.secret.split('.').nth(1).and_then(|part| URL_SAFE_NO_PAD.decode(part).ok());
        payload.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    pub fn is_meant_for(&self, url: &Url) -> bool {
        self.is_meant_for_one_of(&variable(&[TOKEN_HOSTS]).unwrap_or_default(), url)
    }

    fn is_meant_for_one_of(&self, listed: &str, url: &Url) -> bool {
        let listed = listed.split([',', ' ']);
        // XRootD's client follows redirects by itself, token and all. So the user must allow that in so many words.
        if is_xrootd(url.as_str()) {
            return listed.filter(|name| is_xrootd(name)).any(|name| names_host(name, url));
        }
        let claims = self.claims();
        let audience = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        let audience = audience.iter().filter_map(|name| name.as_str()).filter(|name| !ANY_AUDIENCE.contains(name));
        audience.chain(listed).any(|name| names_host(name, url))
    }

    fn has_expired(&self) -> bool {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        self.claims()["exp"].as_f64().is_some_and(|end| end < now)
    }
}

/// `name` is like `host`, `host:port`, `*.domain` or a URL.
fn names_host(name: &str, url: &Url) -> bool {
    let name = name.split_once("://").map_or(name, |(_, rest)| rest);
    let name = name.split('/').next().unwrap_or_default().to_ascii_lowercase();
    let (name, port) = match name.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (name.as_str(), None),
    };
    let host = url.host_str().unwrap_or_default().to_ascii_lowercase();
    let is_host = match name.strip_prefix('*') {
        Some(domain) => domain.starts_with('.') && host.ends_with(domain),
        None => !name.is_empty() && name == host,
    };
    let its_port = url.port_or_known_default().unwrap_or(super::xrootd::USUAL_PORT);
    is_host && port.is_none_or(|port| port.parse() == Ok(its_port))
}

/// What a server that refuses was given, and what would change that.
pub fn advice(url: &Url) -> String {
    if url.scheme() == "http" {
        return "No token or proxy is sent without TLS: use https:// or davs://".to_owned();
    }
    let host = url.host_str().unwrap_or_default();
    let token = match Token::find() {
        Err(error) => error.to_string(),
        Ok(None) => format!("There is no bearer token ({TOKEN_VARIABLE}, {TOKEN_FILE})"),
        Ok(Some(token)) if token.has_expired() => format!("The token in {} has expired", token.place),
        Ok(Some(token)) if token.is_meant_for(url) => format!("The token in {} was offered", token.place),
        Ok(Some(Token { place, .. })) if is_xrootd(url.as_str()) => format!(
            "If the token in {place} may go to {host} and to all that it redirects to, add root://{host} to {TOKEN_HOSTS}"
        ),
        Ok(Some(Token { place, .. })) => {
            format!("The token in {place} does not name {host}. If it may go there, add the host to {TOKEN_HOSTS}")
        }
    };
    match proxy_file() {
        Some(path) => format!("{token}. The X.509 proxy is {}: `voms-proxy-info` checks it", path.display()),
        None => format!("{token}. There is no X.509 proxy ({PROXY_FILE})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn goes_to(audience: &str, listed: &str, url: &str) -> bool {
        let token = format!("head.{}.signature", URL_SAFE_NO_PAD.encode(format!(r#"{{"aud": {audience}}}"#)));
        Token::of(&token, "").unwrap().unwrap().is_meant_for_one_of(listed, &url.parse().unwrap())
    }

    #[test]
    fn a_token_goes_to_its_audience_and_to_listed_hosts() {
        assert!(goes_to(r#""https://eos.example""#, "", "https://EOS.example:8444/a"));
        assert!(goes_to(r#"["x", "eos.example:1094"]"#, "", "https://eos.example:1094/a"));
        assert!(goes_to("null", "root://eos.example:1094", "root://eos.example//a"));
        assert!(goes_to(r#""ANY""#, "a.example, *.site.example", "https://pool7.site.example/a"));
        assert!(goes_to("null", "[::1]", "https://[::1]:8/a"));
    }

    #[test]
    fn it_goes_nowhere_else() {
        assert!(!goes_to(r#""https://wlcg.cern.ch/jwt/v1/any""#, "", "https://wlcg.cern.ch/a"));
        assert!(!goes_to(r#""https://eos.example:8444""#, "", "https://eos.example/a"));
        assert!(!goes_to(r#""root://eos.example""#, "eos.example", "root://eos.example//a"));
        for url in ["https://eos.example.evil/a", "https://evil/eos.example", "https://notsite.example/a"] {
            assert!(!goes_to(r#""eos.example""#, "*.site.example,*,*site.example,", url), "{url}");
        }
    }

    #[test]
    fn a_file_with_something_else_is_named_and_not_quoted() {
        let message = Token::of("hunter2\nmore", "token.txt").err().unwrap().to_string();
        assert!(message.contains("token.txt") && !message.contains("hunter2"));
        assert!(Token::of(" \n", "").unwrap().is_none());
    }
}
