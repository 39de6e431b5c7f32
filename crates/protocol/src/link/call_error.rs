//! The reasons for which an HTTP call gets no complete reply, as codes with values.

#![allow(
    missing_docs,
    reason = "each variant's English says what it and its values mean"
)]

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// Why a call got no complete reply. Of the URL it names only the `origin`: the scheme, the host and
/// the port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum CallError {
    #[error("\"{method}\" is not an HTTP method")]
    InvalidMethod { method: String },
    #[error("\"{name}\" is not a header's name")]
    InvalidHeaderName { name: String },
    #[error("The header {name} contains a line break or another control character")]
    InvalidHeaderValue { name: String },
    #[error("There are too many headers")]
    TooManyHeaders,
    /// This may also be the target of a redirect.
    #[error("The URL must be a whole http:// or https:// address ({reason})")]
    InvalidUrl { reason: String },
    #[error("The URL must begin with http:// or https://, not {scheme}:")]
    UnsupportedScheme { scheme: String },
    #[error(
        "Blocked: {address} is a link-local or cloud metadata address, which may never be called"
    )]
    ForbiddenAddress { address: IpAddr },
    #[error(
        "Blocked: {address} is a loopback address of the machine that makes the call; its owner can allow the port with --allow-loopback"
    )]
    LoopbackNotAllowed { address: IpAddr },
    #[error("Cannot load this machine's root certificates: {reason}")]
    RootCertificates { reason: String },
    #[error("Cannot connect to {origin}: {cause}{}", through(.proxy))]
    Connect {
        origin: String,
        cause: ConnectionError,
        proxy: Option<String>,
    },
    /// The connection ended before a reply began.
    #[error("No reply from {origin}: {cause}{}", through(.proxy))]
    NoReply {
        origin: String,
        cause: ConnectionError,
        proxy: Option<String>,
    },
    #[error("The reply broke off: {reason}")]
    IncompleteReply { reason: String },
    #[error("The call was redirected more than {limit} times")]
    TooManyRedirects { limit: usize },
    #[error(
        "The call was redirected to {origin}, and a call with a secret in its URL or body may not leave its origin"
    )]
    SecretRedirected { origin: String },
    #[error("No complete reply within {} s", *.after_ms as f64 / 1000.0)]
    TimedOut { after_ms: u64 },
}

const PIN_IT: &str = "To accept it as it is, put it in the file of --trusted-certs";

/// Why a connection failed. `Display` gives a clause about the other side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum ConnectionError {
    #[error("it does not answer in TLS. Check the port, or use http://")]
    NotTls,
    #[error(
        "no TLS could be agreed with it. It must offer TLS 1.3, or 1.2 with ECDHE, and need no client certificate"
    )]
    NoCommonTls,
    #[error(
        "its certificate is not from a trusted authority, or it does not send the whole chain. Put the authority's certificate, or its own, in the file of --trusted-certs"
    )]
    CertificateUntrusted,
    #[error("its certificate has been revoked")]
    CertificateRevoked,
    #[error("its certificate has expired. {PIN_IT}")]
    CertificateExpired,
    #[error("its certificate is not valid yet by this machine's clock. {PIN_IT}")]
    CertificateNotValidYet,
    #[error("its certificate is for another host. {PIN_IT}")]
    CertificateForOtherHost,
    #[error("its certificate does not name {host} in its subjectAltName. {PIN_IT}")]
    CertificateLacksName { host: String },
    #[error(
        "its certificate is marked as an authority's, as a self-signed one from openssl is. {PIN_IT}"
    )]
    CertificateOfAuthority,
    #[error("its certificate is of X.509 version 1. {PIN_IT}")]
    CertificateVersion1,
    #[error("its certificate is signed with an outdated or unknown algorithm. {PIN_IT}")]
    CertificateAlgorithm,
    #[error("its certificate is refused ({reason}). {PIN_IT}")]
    CertificateRefused { reason: String },
    #[error("the proxy {proxy} wants another user or password")]
    ProxyCredentials { proxy: String },
    #[error("the proxy {proxy} refuses this host, or cannot reach it")]
    ProxyRefused { proxy: String },
    /// The words are the operating system's or a library's.
    #[error("{reason}")]
    Other { reason: String },
}

impl ConnectionError {
    pub fn other(reason: impl ToString) -> Self {
        Self::Other {
            reason: reason.to_string(),
        }
    }
}

fn through(proxy: &Option<String>) -> String {
    match proxy {
        Some(proxy) => format!(" (through the proxy {proxy})"),
        None => String::new(),
    }
}
