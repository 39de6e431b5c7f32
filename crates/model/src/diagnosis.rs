//! Puts the link's diagnoses into words in each language.
//!
//! An executor is published without the translation files, so the protocol has the English too. A test
//! of the stored forms, which has an example of every code, keeps the two alike.

use onbeat_protocol::link::{CallError, ConnectionError, Diagnosis, StopCause};

use crate::{Language, tr};

/// Gives the method `describe`, which the model's own types have, to those of the protocol.
pub trait Describe {
    fn describe(&self, language: Language) -> String;
}

impl Describe for Diagnosis {
    fn describe(&self, language: Language) -> String {
        match self {
            Self::Exited { exit_code } => tr!(language, diagnosis.exited, exit_code),
            Self::Killed { status } => tr!(language, diagnosis.killed, status),
            Self::CannotStart { program, reason } => {
                tr!(language, diagnosis.cannot_start, program, reason)
            }
            Self::CannotWriteScript { reason } => {
                tr!(language, diagnosis.cannot_write_script, reason)
            }
            Self::UnclosedQuote => tr!(language, diagnosis.unclosed_quote),
            Self::NoCommand => tr!(language, diagnosis.no_command),
            Self::Panicked { message } => {
                with_handler_message(tr!(language, diagnosis.panicked), message, language)
            }
            Self::Stopped {
                cause,
                aborted,
                message,
            } => {
                let cause = describe_stop(*cause, language);
                if *aborted {
                    tr!(language, diagnosis.aborted, cause)
                } else {
                    with_handler_message(cause, message, language)
                }
            }
            Self::InvalidParams { reason } => tr!(language, diagnosis.invalid_params, reason),
            Self::ParamsNotJson { reason } => tr!(language, diagnosis.params_not_json, reason),
            Self::FullWidthPunctuation { reason, mark } => {
                tr!(language, diagnosis.full_width_punctuation, reason, mark)
            }
            Self::ParamsLackUrl => tr!(language, diagnosis.params_lack_url),
            Self::ParamsLackMethod => tr!(language, diagnosis.params_lack_method),
            Self::DataOnSeveralLines => tr!(language, diagnosis.data_on_several_lines),
            Self::InvalidTimeout => tr!(language, diagnosis.invalid_timeout),
            Self::UnexpectedStatus { status, expected } => {
                describe_status(status, expected, language)
            }
            Self::CallFailed { error } => error.describe(language),
            Self::CallCancelled => tr!(language, diagnosis.call_cancelled),
            Self::CallInterrupted => tr!(language, diagnosis.call_interrupted),
            Self::SecretInItem => tr!(language, diagnosis.secret_in_item),
            Self::UnknownHandler { name, known } => tr!(
                language,
                diagnosis.unknown_handler,
                name,
                known = list(known, language)
            ),
            Self::NoScripts => tr!(language, diagnosis.no_scripts),
            Self::NoInterpreter {
                language: script,
                known,
            } => tr!(
                language,
                diagnosis.no_interpreter,
                script,
                known = list(known, language)
            ),
            Self::NoHttpCalls => tr!(language, diagnosis.no_http_calls),
            Self::OnlyHttpCalls => tr!(language, diagnosis.only_http_calls),
            Self::CommandsNotAllowed => tr!(language, diagnosis.commands_not_allowed),
            Self::UnreadableOrder { reason } => tr!(language, diagnosis.unreadable_order, reason),
            Self::NotAnExecutor { address } => tr!(language, diagnosis.not_an_executor, address),
        }
    }
}

impl Describe for CallError {
    fn describe(&self, language: Language) -> String {
        let through = |cause: &ConnectionError, proxy: &Option<String>| {
            let cause = cause.describe(language);
            match proxy {
                Some(proxy) => tr!(language, call_error.through_proxy, cause, proxy),
                None => cause,
            }
        };
        match self {
            Self::InvalidMethod { method } => tr!(language, call_error.invalid_method, method),
            Self::InvalidHeaderName { name } => tr!(language, call_error.invalid_header_name, name),
            Self::InvalidHeaderValue { name } => {
                tr!(language, call_error.invalid_header_value, name)
            }
            Self::TooManyHeaders => tr!(language, call_error.too_many_headers),
            Self::InvalidUrl { reason } => tr!(language, call_error.invalid_url, reason),
            Self::UnsupportedScheme { scheme } => {
                tr!(language, call_error.unsupported_scheme, scheme)
            }
            Self::ForbiddenAddress { address } => {
                tr!(language, call_error.forbidden_address, address)
            }
            Self::LoopbackNotAllowed { address } => {
                tr!(language, call_error.loopback_not_allowed, address)
            }
            Self::RootCertificates { reason } => {
                tr!(language, call_error.root_certificates, reason)
            }
            Self::Connect {
                origin,
                cause,
                proxy,
            } => tr!(
                language,
                call_error.connect,
                origin,
                cause = through(cause, proxy)
            ),
            Self::NoReply {
                origin,
                cause,
                proxy,
            } => tr!(
                language,
                call_error.no_reply,
                origin,
                cause = through(cause, proxy)
            ),
            Self::IncompleteReply { reason } => tr!(language, call_error.incomplete_reply, reason),
            Self::TooManyRedirects { limit } => tr!(language, call_error.too_many_redirects, limit),
            Self::SecretRedirected { origin } => {
                tr!(language, call_error.secret_redirected, origin)
            }
            Self::TimedOut { after_ms } => {
                tr!(language, call_error.timed_out, seconds = seconds(*after_ms))
            }
        }
    }
}

impl Describe for ConnectionError {
    fn describe(&self, language: Language) -> String {
        let with_advice = |problem: String| tr!(language, connection_error.with_advice, problem);
        match self {
            Self::NotTls => tr!(language, connection_error.not_tls),
            Self::NoCommonTls => tr!(language, connection_error.no_common_tls),
            Self::CertificateUntrusted => tr!(language, connection_error.certificate_untrusted),
            Self::CertificateRevoked => tr!(language, connection_error.certificate_revoked),
            Self::CertificateExpired => {
                with_advice(tr!(language, connection_error.certificate_expired))
            }
            Self::CertificateNotValidYet => {
                with_advice(tr!(language, connection_error.certificate_not_valid_yet))
            }
            Self::CertificateForOtherHost => {
                with_advice(tr!(language, connection_error.certificate_for_other_host))
            }
            Self::CertificateLacksName { host } => {
                with_advice(tr!(language, connection_error.certificate_lacks_name, host))
            }
            Self::CertificateOfAuthority => {
                with_advice(tr!(language, connection_error.certificate_of_authority))
            }
            Self::CertificateVersion1 => {
                with_advice(tr!(language, connection_error.certificate_version_1))
            }
            Self::CertificateAlgorithm => {
                with_advice(tr!(language, connection_error.certificate_algorithm))
            }
            Self::CertificateRefused { reason } => {
                with_advice(tr!(language, connection_error.certificate_refused, reason))
            }
            Self::ProxyCredentials { proxy } => {
                tr!(language, connection_error.proxy_credentials, proxy)
            }
            Self::ProxyRefused { proxy } => tr!(language, connection_error.proxy_refused, proxy),
            Self::Other { reason } => tr!(language, diagnosis.quotation, text = reason),
        }
    }
}

fn describe_stop(cause: StopCause, language: Language) -> String {
    match cause {
        StopCause::Cancelled => tr!(language, diagnosis.cancelled),
        StopCause::Replaced { by } => tr!(language, diagnosis.replaced, by),
        StopCause::TimedOut { after_ms } => {
            tr!(language, diagnosis.timed_out, seconds = seconds(after_ms))
        }
        StopCause::Shutdown => tr!(language, diagnosis.shutdown),
    }
}

fn describe_status(status: &str, expected: &[u16], language: Language) -> String {
    if expected.is_empty() {
        return tr!(language, diagnosis.status, status);
    }
    let statuses: Vec<_> = expected.iter().map(u16::to_string).collect();
    let expected = statuses.join(&tr!(language, diagnosis.or));
    tr!(language, diagnosis.other_status_expected, status, expected)
}

fn with_handler_message(cause: String, message: &str, language: Language) -> String {
    if message.is_empty() {
        cause
    } else {
        tr!(language, diagnosis.with_message, cause, message)
    }
}

fn list(names: &[String], language: Language) -> String {
    if names.is_empty() {
        tr!(language, diagnosis.none)
    } else {
        names.join(", ")
    }
}

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}
