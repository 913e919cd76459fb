//! `sslmode`, `sslrootcert` and the client's certificate, by libpq's rules.
//!
//! sqlx reads the same names, but gives several of them another meaning. See "SSL Support" in PostgreSQL's manual.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::RootCertStore;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

/// A way to connect, and the way to try next if the server or its certificate does not allow the first.
pub(super) struct Ways {
    pub(super) first: PgConnectOptions,
    pub(super) fallback: Option<PgConnectOptions>,
}

/// `options` are what sqlx has made of `url`. An error is a cause, for a person to read.
pub(super) fn ways_to_connect(url: &Url, options: PgConnectOptions) -> Result<Ways, String> {
    let settings = Settings(url);
    let root_setting = settings.get(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT");
    let mode = settings.mode(root_setting.as_deref())?;
    let plain = options.clone().ssl_mode(PgSslMode::Disable);
    let is_local_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
    if is_local_socket || matches!(mode, PgSslMode::Disable) {
        return Ok(Ways { first: plain, fallback: None });
    }

    let options = settings.with_client_certificate(options);
    let encrypted = match root_certificates(mode, root_setting)? {
        Some(roots) => {
            settings.refuse_revocation_lists()?;
            let check = if matches!(mode, PgSslMode::VerifyFull) { mode } else { PgSslMode::VerifyCa };
            options.ssl_root_cert_from_pem(roots).ssl_mode(check)
        }
        None if matches!(mode, PgSslMode::Prefer) => options.ssl_mode(PgSslMode::Prefer),
        None => options.ssl_mode(PgSslMode::Require),
    };
    Ok(match mode {
        PgSslMode::Allow => Ways { first: plain, fallback: Some(encrypted) },
        PgSslMode::Prefer => Ways { first: encrypted, fallback: Some(plain) },
        _ => Ways { first: encrypted, fallback: None },
    })
}

/// Whether the connection failed for having TLS, or for not having it.
pub(super) fn may_be_the_cause(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Tls(_) => true,
        // No line of pg_hba.conf lets this kind of connection in. The second code is PgBouncer's for the same.
        sqlx::Error::Database(refusal) => matches!(refusal.code().as_deref(), Some("28000" | "08P01")),
        sqlx::Error::Io(cause) => cause.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()),
        _ => false,
    }
}

/// Says what to do about a certificate that rustls has refused, since its own words are terse.
pub(super) fn advice(cause: &str) -> &'static str {
    if cause.contains("UnknownIssuer") || cause.contains("BadSignature") {
        ". Set sslrootcert to the certificate of the authority that signed the server's"
    } else if cause.contains("CaUsedAsEndEntity") || cause.contains("UnsupportedCertVersion") {
        ". The server needs a certificate of version 3, with CA:FALSE and a subjectAltName"
    } else {
        ""
    }
}

struct Settings<'u>(&'u Url);

impl Settings<'_> {
    /// Reads a setting from the URL, or else from the environment. An empty one counts as not set.
    fn get(&self, names: &[&str], variable: &str) -> Option<String> {
        let in_url = self.0.query_pairs().filter(|(name, _)| names.contains(&&**name)).last();
        let value = in_url.map(|(_, value)| value.into_owned()).or_else(|| std::env::var(variable).ok());
        value.filter(|value| !value.is_empty())
    }

    fn mode(&self, root_setting: Option<&str>) -> Result<PgSslMode, String> {
        let trusts_the_system = root_setting == Some("system");
        let mut name = None;
        for (setting, value) in self.0.query_pairs() {
            match (&*setting, &*value) {
                ("sslmode" | "ssl-mode", value) => name = Some(value.to_owned()),
                ("ssl", "true") | ("requiressl", "1") => name = Some("require".to_owned()),
                _ => {}
            }
        }
        let Some(name) = name.or_else(|| self.get(&[], "PGSSLMODE")) else {
            return Ok(if trusts_the_system { PgSslMode::VerifyFull } else { PgSslMode::Prefer });
        };
        match name.parse() {
            Ok(PgSslMode::VerifyFull) => Ok(PgSslMode::VerifyFull),
            Ok(_) if trusts_the_system => {
                Err(format!("sslmode={name} is too weak for sslrootcert=system. Use sslmode=verify-full"))
            }
            Ok(mode) => Ok(mode),
            Err(_) => Err(format!("sslmode={name} is unknown. Use a mode such as require or verify-full")),
        }
    }

    fn with_client_certificate(&self, options: PgConnectOptions) -> PgConnectOptions {
        let certificate = file(self.get(&["sslcert", "ssl-cert"], "PGSSLCERT"), "postgresql.crt");
        let key = file(self.get(&["sslkey", "ssl-key"], "PGSSLKEY"), "postgresql.key");
        match certificate.filter(|path| path.exists()).zip(key) {
            Some((certificate, key)) => options.ssl_client_cert(certificate).ssl_client_key(key),
            None => options,
        }
    }

    /// sqlx cannot check a revocation list, and ignoring it would let a revoked certificate in.
    fn refuse_revocation_lists(&self) -> Result<(), String> {
        let list = file(self.get(&["sslcrl"], "PGSSLCRL"), "root.crl");
        let folder = self.get(&["sslcrldir"], "PGSSLCRLDIR").map(PathBuf::from);
        match list.into_iter().chain(folder).find(|path| path.exists()) {
            Some(path) => Err(format!("Synapse cannot check the revocation list {}. Remove it", path.display())),
            None => Ok(()),
        }
    }
}

/// Returns the file that a setting names, or else the one of this name in libpq's own folder.
fn file(setting: Option<String>, usual_name: &str) -> Option<PathBuf> {
    if let Some(path) = setting {
        return Some(path.into());
    }
    let folder = if cfg!(windows) {
        Path::new(&std::env::var_os("APPDATA")?).join("postgresql")
    } else {
        std::env::home_dir()?.join(".postgresql")
    };
    Some(folder.join(usual_name))
}

/// Returns them as PEM. If there are any, the server's certificate is checked against them in every mode.
fn root_certificates(mode: PgSslMode, setting: Option<String>) -> Result<Option<Vec<u8>>, String> {
    if setting.as_deref() == Some("system") {
        return Ok(Some(system_certificates()));
    }
    if let Some(path) = file(setting.clone(), "root.crt").filter(|path| path.exists()) {
        return std::fs::read(&path).map(Some).map_err(|cause| format!("{} cannot be read ({cause})", path.display()));
    }
    match (mode, setting) {
        (PgSslMode::VerifyCa | PgSslMode::VerifyFull, Some(path)) => {
            Err(format!("the sslrootcert file {path} does not exist"))
        }
        (PgSslMode::VerifyCa, None) => Err("sslmode=verify-ca needs a file. Set sslrootcert".into()),
        // libpq refuses here, and suggests `sslrootcert=system`.
        (PgSslMode::VerifyFull, None) => Ok(Some(system_certificates())),
        (_, Some(path)) => {
            tracing::warn!("the sslrootcert file {path} does not exist, so PostgreSQL's certificate is not checked");
            Ok(None)
        }
        (_, None) => Ok(None),
    }
}

fn system_certificates() -> Vec<u8> {
    let mut pem = String::new();
    for certificate in rustls_native_certs::load_native_certs().certs {
        // A certificate that rustls cannot read would make sqlx refuse them all.
        if RootCertStore::empty().add(certificate.clone()).is_ok() {
            let body = BASE64_STANDARD.encode(&certificate);
            pem += &format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
        }
    }
    pem.into_bytes()
}
