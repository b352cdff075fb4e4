//! The HTTP clients, which differ in what they bring to a TLS handshake. None follows a redirect by itself.

use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use reqwest::Client;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};

use super::credentials::{authorities, proxy_file};

type Built = OnceLock<Result<Client, String>>;

/// The system's authorities and the grid's.
fn trusted() -> Arc<RootCertStore> {
    static TRUSTED: OnceLock<Arc<RootCertStore>> = OnceLock::new();
    let load = || {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        store.add_parsable_certificates(rustls_native_certs::load_certs_from_paths(None, Some(&authorities())).certs);
        Arc::new(store)
    };
    TRUSTED.get_or_init(load).clone()
}

/// rustls' own way to pair a certificate with its key refuses the critical extension that marks a proxy.
fn read_proxy(path: &Path) -> Option<CertifiedKey> {
    let pem = std::fs::read(path).ok()?;
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>().ok()?;
    let key = default_provider().key_provider.load_private_key(PrivateKeyDer::from_pem_slice(&pem).ok()?).ok()?;
    (!chain.is_empty()).then(|| CertifiedKey::new(chain, key))
}

fn build(trusted: Arc<RootCertStore>, proxy: Option<CertifiedKey>) -> Result<Client, String> {
    let config = ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let config = config.map_err(|error| error.to_string())?.with_root_certificates(trusted);
    let config = match proxy {
        Some(proxy) => config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(proxy))),
        None => config.with_no_client_auth(),
    };
    let builder = Client::builder().user_agent(concat!("cutflow/", env!("CARGO_PKG_VERSION"))).http1_only();
    let builder = builder.redirect(reqwest::redirect::Policy::none()).tls_backend_preconfigured(config);
    builder.build().map_err(|error| error.to_string())
}

/// Loading the authorities takes a while, so a client for plain HTTP has none.
pub fn anonymous_client(uses_tls: bool) -> io::Result<Client> {
    static PLAIN: Built = OnceLock::new();
    static SECURE: Built = OnceLock::new();
    let client = match uses_tls {
        true => SECURE.get_or_init(|| build(trusted(), None)),
        false => PLAIN.get_or_init(|| build(RootCertStore::empty().into(), None)),
    };
    client.clone().map_err(io::Error::other)
}

/// It shows the user's X.509 proxy to a server that asks, which gains no power by it. `None` if there is no sound one.
pub fn client_with_proxy() -> Option<&'static Client> {
    static CLIENT: OnceLock<Option<Client>> = OnceLock::new();
    CLIENT.get_or_init(|| build(trusted(), Some(read_proxy(&proxy_file()?)?)).ok()).as_ref()
}
