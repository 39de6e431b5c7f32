//! The HTTP client through which the `openidconnect` crate calls the provider.

use std::pin::Pin;

use openidconnect::{AsyncHttpClient, HttpRequest, HttpResponse};
use reqwest::redirect::Policy;
use reqwest::{Proxy, StatusCode};
use rustls::ClientConfig;
use url::{Host, Url};

use super::Settings;
use crate::error::with_causes;
use crate::{DirectoryError, SettingsError};

const MAX_REPLY_BYTES: usize = 1 << 20;

pub struct Http(reqwest::Client);

impl Http {
    pub fn new(settings: &Settings, tls: ClientConfig) -> Result<Self, SettingsError> {
        // A redirect would take the client's secret to an address that the provider has not announced.
        let mut builder = reqwest::Client::builder()
            .redirect(Policy::none())
            .timeout(settings.timeout)
            .tls_backend_preconfigured(tls)
            .no_proxy();
        if let Some(url) = &settings.proxy {
            let unusable =
                |_| SettingsError("ONBEAT_OIDC_PROXY is not a proxy's address.".to_owned());
            builder = builder.proxy(Proxy::all(url.clone()).map_err(unusable)?);
        }
        builder.build().map(Self).map_err(|error| {
            SettingsError(format!(
                "The client for ONBEAT_OIDC_ISSUER cannot be set up ({}).",
                with_causes(&error)
            ))
        })
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, DirectoryError> {
        let down = |error: reqwest::Error| DirectoryError::down(with_causes(&error));
        let request = reqwest::Request::try_from(request)
            .map_err(|error| DirectoryError::unusable(with_causes(&error)))?;
        let url = request.url().clone();
        if !is_private_channel(&url) {
            return Err(DirectoryError::unusable(format!(
                "The provider's endpoint {url} is not HTTPS."
            )));
        }
        let mut reply = self.0.execute(request).await.map_err(down)?;
        let status = reply.status();
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(DirectoryError::down(format!("{url} answered {status}.")));
        }
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(down)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(DirectoryError::unusable(format!(
                    "{url} answered with more than 1 MiB."
                )));
            }
        }
        let mut response = HttpResponse::new(body);
        *response.status_mut() = status;
        *response.headers_mut() = reply.headers().clone();
        Ok(response)
    }
}

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = DirectoryError;
    type Future = Pin<Box<dyn Future<Output = Result<HttpResponse, DirectoryError>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.send(request))
    }
}

/// Whether nobody on the network can read or change what goes to `url`.
pub fn is_private_channel(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback)
}
