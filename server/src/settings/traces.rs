//! Where spans are exported to.

use anyhow::Context;
use axum::http::{HeaderName, HeaderValue};
use onbeat_runtime::OtlpSettings;
use percent_encoding::percent_decode_str;

use super::blank::given;
use super::parse_web_url;

const TRACES_PATH: &str = "/v1/traces";

#[derive(clap::Args)]
pub struct TraceOptions {
    /// An OTLP/HTTP endpoint for the spans of runs and attempts, such as http://collector:4318
    #[arg(long, env = "ONBEAT_OTLP_ENDPOINT", value_name = "URL")]
    otlp_endpoint: Option<String>,
    /// Headers for that endpoint, such as api-key=KEY,tenant=billing
    #[arg(
        long,
        env = "ONBEAT_OTLP_HEADERS",
        value_name = "HEADERS",
        hide_env_values = true
    )]
    otlp_headers: Option<String>,
}

impl TraceOptions {
    pub fn read(&self) -> anyhow::Result<Option<OtlpSettings>> {
        let Some(endpoint) = given(&self.otlp_endpoint) else {
            return Ok(None);
        };
        let mut url = parse_web_url(&endpoint)
            .context("ONBEAT_OTLP_ENDPOINT must be an address for OTLP over HTTP, such as http://collector:4318.")?;
        let base = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches(TRACES_PATH);
        url.set_path(&format!("{base}{TRACES_PATH}"));
        let headers = given(&self.otlp_headers).unwrap_or_default();
        let entries = headers.split(',').filter(|entry| !entry.trim().is_empty());
        let headers = entries.map(parse_header).collect::<Option<_>>();
        Ok(Some(OtlpSettings {
            url: url.into(),
            headers: headers.context(
                "ONBEAT_OTLP_HEADERS must be name=value pairs, with commas between them.",
            )?,
        }))
    }
}

/// Values are percent-encoded, as in OpenTelemetry's own variable.
fn parse_header(entry: &str) -> Option<(String, String)> {
    let (name, value) = entry.split_once('=')?;
    let name = HeaderName::try_from(name.trim()).ok()?;
    let value = HeaderValue::try_from(Vec::from_iter(percent_decode_str(value.trim()))).ok()?;
    Some((name.to_string(), value.to_str().ok()?.to_owned()))
}
