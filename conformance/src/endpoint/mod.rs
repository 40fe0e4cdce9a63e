//! Checks a live producer over HTTP or HTTPS.

mod credentials;
mod exchange;
mod pace;
mod probes;

use std::error::Error;
use std::fmt;
use std::time::Duration;

use agui_observer::consumer::read_input;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, StatusCode, Url, redirect};
use wire_core::{Framing, Json, Limits};

use self::credentials::Credentials;
use self::exchange::{Answer, Ending, Refusal, Session};
use crate::{Checker, Finding, Policy, Report, Rule, redact_leaks};

const MAX_REDIRECTS: usize = 5;

/// Why an endpoint could not be judged. The text holds no credentials.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct EndpointError(String);

/// What [`Endpoint::check`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verdict {
    /// The findings of the stream and of the HTTP exchanges.
    pub report: Report,
    /// What could not be judged, and why.
    pub caveats: Vec<String>,
}

/// An AG-UI endpoint, and how to call it.
///
/// A check starts two runs, each of which may cost a model call: one whose stream is judged, and
/// one with input that a producer must tolerate. If the second fails, up to six more find out
/// why. Two malformed requests start none. [`without_probes`](Self::without_probes) makes it one
/// request and one run.
///
/// ```no_run
/// # async fn example() -> Result<(), wire_conformance::endpoint::EndpointError> {
/// use wire_conformance::endpoint::Endpoint;
///
/// let endpoint = Endpoint::new("http://127.0.0.1:8000/agui")?.header("Authorization", "Bearer s3cret")?;
/// let report = endpoint.check().await?.report;
/// assert!(report.valid(), "{report}");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    headers: HeaderMap,
    /// The user's own request body.
    input: Option<String>,
    timeout: Duration,
    probes: bool,
    authorities: Vec<Certificate>,
    limits: Limits,
    policy: Policy,
}

impl Endpoint {
    /// How long one request may take, unless [`timeout`](Self::timeout) says otherwise.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// The endpoint at `url`. A user and password in it are sent as basic authentication.
    ///
    /// # Errors
    ///
    /// If `url` is not an `http` or `https` URL.
    pub fn new(url: &str) -> Result<Self, EndpointError> {
        let url = Url::parse(url).map_err(|error| EndpointError(format!("bad URL: {error}")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(EndpointError("the URL must begin with http:// or https://".into()));
        }
        Ok(Self {
            url,
            headers: HeaderMap::new(),
            input: None,
            timeout: Self::DEFAULT_TIMEOUT,
            probes: true,
            authorities: Vec::new(),
            limits: Limits::DEFAULT,
            policy: Policy::default(),
        })
    }

    /// Adds a header to every request. Its value is kept out of reports and errors.
    ///
    /// # Errors
    ///
    /// If HTTP does not allow the name or the value.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, EndpointError> {
        let name = HeaderName::try_from(name).map_err(|_| {
            EndpointError("a header's name is empty or holds a bad character".into())
        })?;
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| EndpointError(format!("the header {name} holds a control character")))?;
        value.set_sensitive(true);
        self.headers.append(name, value);
        Ok(self)
    }

    /// Sends this `RunAgentInput` as it is, instead of a short greeting with fresh ids. The
    /// probes send copies of it, each on a thread of its own.
    ///
    /// # Errors
    ///
    /// If `json` is not a valid input, for which the producer could not be blamed.
    pub fn input(mut self, json: &str) -> Result<Self, EndpointError> {
        parse_input(json)?;
        self.input = Some(json.to_owned());
        Ok(self)
    }

    /// Limits each request, from connecting to the end of its stream.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sends only the one request whose stream is judged.
    #[must_use]
    pub fn without_probes(mut self) -> Self {
        self.probes = false;
        self
    }

    /// Trusts the certificates in `pem` beside those of the system.
    ///
    /// # Errors
    ///
    /// If `pem` holds none.
    pub fn trust(mut self, pem: &[u8]) -> Result<Self, EndpointError> {
        let found = Certificate::from_pem_bundle(pem).ok().filter(|found| !found.is_empty());
        self.authorities.extend(found.ok_or(EndpointError("no certificate in PEM form".into()))?);
        Ok(self)
    }

    /// Replaces the limits on one event.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Allows or denies rules.
    #[must_use]
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// Makes the requests, one after another. It needs a Tokio runtime with I/O and time. TLS
    /// uses the process's rustls provider if one is installed, and else aws-lc-rs.
    ///
    /// # Errors
    ///
    /// If the producer was not reached: no connection, no answer in time, or a status such as
    /// 401, 404 or 503, which says nothing about its conformance.
    pub async fn check(&self) -> Result<Verdict, EndpointError> {
        let credentials = Credentials::of(&self.url, &self.headers);
        let redact = |text: &str| credentials.redact(&redact_leaks(text));
        let redact_error = |EndpointError(text)| EndpointError(redact(&text));
        let session = Session { client: self.client().map_err(redact_error)?, endpoint: self };
        let mut verdict = self.judge(&session).await.map_err(redact_error)?;
        verdict.report.findings_mut().iter_mut().for_each(|it| credentials.redact_finding(it));
        verdict.caveats.iter_mut().for_each(|caveat| *caveat = redact(caveat));
        Ok(verdict)
    }

    async fn judge(&self, session: &Session<'_>) -> Result<Verdict, EndpointError> {
        let body = self.input.clone().unwrap_or_else(|| probes::greeting().to_string());
        let (input, template) = parse_input(&body)?;
        let checker = Checker::new().limits(self.limits).policy(self.policy.clone());
        let mut checker = checker.answering(&input);

        let answer = session.post(body, &input.run_id, Some(&mut checker)).await;
        let stream = match answer.map_err(|error| self.unreachable(error))? {
            Answer::Stream(stream) => stream,
            Answer::Refusal(refusal) => {
                let mut report = Report::new(self.policy.clone());
                report.add(self.judge_refusal(&refusal)?);
                return Ok(Verdict { report, caveats: Vec::new() });
            }
        };

        let mut verdict = Verdict { report: checker.finish(), caveats: Vec::new() };
        stream.findings().into_iter().for_each(|finding| verdict.report.add(finding));
        let mut buffered = stream.pace.buffered();
        if stream.ending == Ending::TimedOut && stream.outcome.is_none() {
            verdict.caveats.push(format!(
                "the run had not ended after {:?}, so it counts as cut off; if the agent is only \
                 slow, raise the timeout",
                self.timeout
            ));
        } else if stream.ending == Ending::Abandoned {
            verdict.caveats.push("nothing after the event that is too large was judged".into());
        } else if self.probes {
            probes::malformed(session, &template, &mut verdict).await;
            let second = probes::tolerance(session, &template, &stream, &mut verdict).await;
            // One slow start proves nothing: the first request may have woken the server.
            buffered = buffered.filter(|_| second.is_none_or(|run| run.pace.buffered().is_some()));
        }
        buffered.into_iter().for_each(|finding| verdict.report.add(finding));
        Ok(verdict)
    }

    /// A valid input got no stream: either the producer is at fault, or it was never reached.
    fn judge_refusal(&self, refusal: &Refusal) -> Result<Finding, EndpointError> {
        let advice = match refusal.status.as_u16() {
            _ if refusal.holds_events => None,
            300..=399 => {
                Some("give the final URL: only a 307 or 308 on the same origin is followed")
            }
            401 | 403 | 407 => Some("send valid credentials in a header"),
            404 | 405 => Some("give the path that takes a run input by POST"),
            409 => Some("the input's runId may have been used before, or its thread may be busy"),
            429 | 502..=504 => Some("try again when the server is ready"),
            _ => None,
        };
        if let Some(advice) = advice {
            return Err(EndpointError(format!("{self} answered {refusal}; {advice}")));
        }
        Ok(if refusal.is_protobuf() {
            Finding::new(Rule::Pb3, "the answer is protobuf, although `Accept` admits only SSE")
        } else if refusal.holds_events {
            let message =
                format!("the status is {}, yet the body is an event stream", refusal.status);
            Finding::new(Rule::Sse6, message)
                .with_hint("send either an error status and no stream, or 200 and RUN_ERROR")
        } else {
            let hint = match refusal.status {
                StatusCode::OK => "answer with `Content-Type: text/event-stream` and SSE",
                _ => "if this agent needs particular input, send your own",
            };
            Finding::new(Rule::Sse2, format!("a valid input got no event stream but {refusal}"))
                .with_hint(hint)
        })
    }

    fn unreachable(&self, error: reqwest::Error) -> EndpointError {
        EndpointError(if error.is_timeout() {
            format!(
                "{self} did not answer within {:?}; if it is only slow, raise the timeout",
                self.timeout
            )
        } else {
            let cause = root_cause(error);
            let advice = if cause.contains("certificate") {
                "if the server has its own authority, trust that certificate (`--cacert`)"
            } else {
                "check the address and its scheme, and that the server is running"
            };
            format!("cannot reach {self}: {cause}; {advice}")
        })
    }

    fn client(&self) -> Result<Client, EndpointError> {
        let mut headers = HeaderMap::from_iter([
            (header::ACCEPT, HeaderValue::from_static(Framing::Sse.media_type())),
            (header::CONTENT_TYPE, HeaderValue::from_static("application/json")),
        ]);
        headers.extend(self.headers.clone());
        let mut client = Client::builder()
            .user_agent(concat!("wire-check/", env!("CARGO_PKG_VERSION")))
            .timeout(self.timeout)
            .redirect(redirect::Policy::custom(follow_on_same_origin))
            .referer(false)
            // A connection that one request spoils must not count against the next.
            .pool_max_idle_per_host(0)
            .default_headers(headers);
        client = match self.url.scheme() {
            "https" => client.tls_certs_merge(self.authorities.clone()),
            _ => client.tls_certs_only([]),
        };
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()) {
            client = client.no_proxy();
        }
        client
            .build()
            .map_err(|error| EndpointError(format!("cannot set up TLS: {}", root_cause(error))))
    }
}

/// The URL without its user, password, query and fragment, to name the endpoint in a report.
impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.url.origin().ascii_serialization(), redact_leaks(self.url.path()))
    }
}

/// Shows no credentials.
impl fmt::Debug for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Endpoint").field("url", &self.to_string()).finish_non_exhaustive()
    }
}

/// Credentials go to no other origin, and other redirects would turn the POST into a GET.
fn follow_on_same_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let earlier = attempt.previous();
    let follow = matches!(attempt.status().as_u16(), 307 | 308)
        && earlier.len() <= MAX_REDIRECTS
        && earlier.iter().all(|url| url.origin() == attempt.url().origin());
    if follow { attempt.follow() } else { attempt.stop() }
}

fn parse_input(
    json: &str,
) -> Result<(agui_observer::model::RunAgentInput, Json<'static>), EndpointError> {
    let invalid =
        |reason: String| EndpointError(format!("not a valid run input: {}", redact_leaks(&reason)));
    let input = read_input(json).map_err(|fault| invalid(fault.message))?.value;
    let template = Json::parse(json).map_err(|error| invalid(error.to_string()))?;
    Ok((input, template.into_owned()))
}

/// The innermost error, which says the most and never holds the URL.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
