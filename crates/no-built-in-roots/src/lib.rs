//! An empty `webpki-roots`, which the workspace's `[patch]` gives to sqlx.
//!
//! sqlx trusts that crate's public authorities beside those of `sslrootcert`, and has no setting against it. With
//! `sslmode=verify-ca`, anyone who has a certificate for a website could then pose as the database.

pub const TLS_SERVER_ROOTS: &[rustls_pki_types::TrustAnchor<'static>] = &[];
