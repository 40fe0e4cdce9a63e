//! Checks against mock producers on the loopback interface.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use wire_conformance::endpoint::{Endpoint, EndpointError, Verdict};
use wire_conformance::report::{self, Format};
use wire_conformance::{Policy, Rule};

use crate::redaction::{assert_redacted, sample_leaks, write_all_formats};

const SSE: &str = "Content-Type: text/event-stream";

#[derive(Clone)]
struct Request {
    head: String,
    body: String,
    /// `null` if the body is not JSON.
    input: Value,
}

impl Request {
    fn is_malformed(&self) -> bool {
        !self.input["messages"].is_array()
    }

    fn started(&self) -> Value {
        let (thread, run) = (&self.input["threadId"], &self.input["runId"]);
        json!({"type": "RUN_STARTED", "threadId": thread, "runId": run, "protocolVersion": "1.0"})
    }

    fn run(&self) -> Vec<Value> {
        vec![
            self.started(),
            json!({"type": "TEXT_MESSAGE_START", "messageId": "m"}),
            json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "Hello."}),
            json!({"type": "TEXT_MESSAGE_END", "messageId": "m"}),
            json!({"type": "RUN_FINISHED", "threadId": self.input["threadId"], "runId": self.input["runId"]}),
        ]
    }

    fn failed_run(&self, message: &str) -> Vec<Value> {
        vec![self.started(), json!({"type": "RUN_ERROR", "message": message})]
    }
}

/// One step of a response.
enum Step {
    Send(String),
    Pause(Duration),
    /// Keeps the connection open until the client closes it.
    Linger,
}

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn reply(status: u16, headers: &str, body: &str) -> Vec<Step> {
    vec![Step::Send(format!("HTTP/1.1 {status} \r\nConnection: close\r\n{headers}\r\n\r\n{body}"))]
}

fn stream(events: &[Value]) -> Vec<Step> {
    reply(200, SSE, &sse(events))
}

fn refuse(status: u16) -> Vec<Step> {
    reply(status, "Content-Type: application/json", r#"{"error":"no"}"#)
}

fn correct(request: &Request) -> Vec<Step> {
    if request.is_malformed() { refuse(422) } else { stream(&request.run()) }
}

/// A producer that is correct wherever `behaviour` gives `None`.
struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

trait Behaviour: Fn(&Request) -> Option<Vec<Step>> + Send + 'static {}
impl<F: Fn(&Request) -> Option<Vec<Step>> + Send + 'static> Behaviour for F {}

impl Mock {
    fn start(behaviour: impl Behaviour) -> Self {
        Self::start_with(None, behaviour)
    }

    fn start_with(tls: Option<Arc<rustls::ServerConfig>>, behaviour: impl Behaviour) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}/agui", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        thread::spawn(move || {
            let respond = |request: Request| {
                log.lock().unwrap().push(request.clone());
                behaviour(&request).unwrap_or_else(|| correct(&request))
            };
            for mut socket in listener.incoming().flatten() {
                // The client may hang up at any point.
                let _ = match &tls {
                    None => converse(&mut socket, respond),
                    Some(config) => {
                        let mut session = rustls::ServerConnection::new(config.clone()).unwrap();
                        let mut stream = rustls::Stream::new(&mut session, &mut socket);
                        converse(&mut stream, respond).and_then(|()| {
                            stream.conn.send_close_notify();
                            stream.flush()
                        })
                    }
                };
            }
        });
        Self { url, requests }
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint::new(&self.url).unwrap()
    }

    fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn converse(
    socket: &mut (impl Read + Write),
    respond: impl Fn(Request) -> Vec<Step>,
) -> io::Result<()> {
    let mut reader = BufReader::new(&mut *socket);
    let mut head = String::new();
    while reader.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;

    let (input, body) =
        (serde_json::from_slice(&body).unwrap_or_default(), String::from_utf8(body).unwrap());
    for step in respond(Request { head, body, input }) {
        match step {
            Step::Send(text) => socket.write_all(text.as_bytes()).and_then(|()| socket.flush())?,
            Step::Pause(time) => thread::sleep(time),
            Step::Linger => drop(socket.read(&mut [0])?),
        }
    }
    Ok(())
}

fn check(endpoint: Endpoint) -> Result<Verdict, EndpointError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(endpoint.check())
}

/// The broken rules. A loaded machine can make any mock look buffered, so that rule is left out.
fn broken(endpoint: Endpoint) -> Vec<&'static str> {
    let verdict = check(endpoint.policy(Policy::default().allow(Rule::Buffer1))).unwrap();
    let mut rules: Vec<_> = verdict.report.findings().iter().map(|found| found.rule.id()).collect();
    rules.dedup();
    rules
}

fn judge(behaviour: impl Behaviour) -> Vec<&'static str> {
    broken(Mock::start(behaviour).endpoint())
}

/// Judges a producer that gives `respond` to every well-formed input.
fn judge_runs(respond: impl Fn(&Request) -> Vec<Step> + Send + 'static) -> Vec<&'static str> {
    judge(move |request: &Request| (!request.is_malformed()).then(|| respond(request)))
}

const NOTHING: [&str; 0] = [];

#[test]
fn a_correct_producer_gets_two_runs_and_no_finding() {
    let mock = Mock::start(|_: &Request| None);
    assert_eq!(broken(mock.endpoint()), NOTHING);

    let requests = mock.requests();
    let runs: Vec<_> = requests.iter().filter(|request| !request.is_malformed()).collect();
    assert_eq!((requests.len(), runs.len()), (4, 2));
    assert_ne!(runs[0].input["threadId"], runs[1].input["threadId"]);
    assert_ne!(runs[0].input["runId"], runs[1].input["runId"]);
    assert!(runs[0].head.contains("accept: text/event-stream\r\n"));
    assert!(runs[0].head.contains("content-type: application/json\r\n"));
}

#[test]
fn the_users_input_and_headers_are_sent() {
    let mock = Mock::start(|_: &Request| None);
    let input = json!({"threadId": "t", "runId": "r", "messages": [], "forwardedProps": {"a": 1}});
    let endpoint = mock.endpoint().input(&input.to_string()).unwrap().header("X-Key", "k").unwrap();
    assert_eq!(broken(endpoint.clone().without_probes()), NOTHING);
    assert_eq!(mock.requests().len(), 1);
    assert_eq!(mock.requests()[0].input, input);

    assert_eq!(broken(endpoint), NOTHING);
    let probe = mock.requests().pop().unwrap();
    assert!(probe.head.contains("x-key: k\r\n"));
    assert_eq!(probe.input["forwardedProps"], input["forwardedProps"]);
    assert_ne!(probe.input["threadId"], "t");
    assert!(mock.endpoint().input(r#"{"threadId":"t"}"#).is_err());
}

#[test]
fn probes_keep_the_inputs_numbers_and_key_order() {
    let mock = Mock::start(|_: &Request| None);
    let props = r#""forwardedProps":{"z":123456789012345678901234567890,"a":1.50}"#;
    let input = format!(r#"{{"threadId":"t","runId":"r","messages":[],{props}}}"#);
    assert_eq!(broken(mock.endpoint().input(&input).unwrap()), NOTHING);
    assert!(mock.requests().pop().unwrap().body.contains(props));
}

#[test]
fn sse_2_status_and_content_type() {
    assert_eq!(judge_runs(|r| reply(201, SSE, &sse(&r.run()))), ["SSE-2"]);
    assert_eq!(judge_runs(|r| reply(200, "Content-Type: text/plain", &sse(&r.run()))), ["SSE-2"]);
    assert_eq!(judge_runs(|_| refuse(200)), ["SSE-2"]);
    assert_eq!(judge_runs(|_| refuse(500)), ["SSE-2"]);
    let spelt_otherwise = "content-type: Text/Event-Stream; charset=utf-8";
    assert_eq!(judge_runs(move |r| reply(200, spelt_otherwise, &sse(&r.run()))), NOTHING);
}

#[test]
fn a_mislabelled_stream_is_still_judged() {
    let cut = |r: &Request| reply(200, "Content-Type: text/plain", &sse(&r.run()[..1]));
    assert_eq!(judge_runs(cut), ["TR-3", "SSE-2"]);
}

#[test]
fn sse_2_the_response_closes_after_the_run() {
    let then = |step: fn() -> Step| {
        let mock =
            Mock::start(move |r: &Request| Some(correct(r).into_iter().chain([step()]).collect()));
        broken(mock.endpoint().without_probes())
    };
    assert_eq!(then(|| Step::Linger), ["SSE-2"]);
    assert_eq!(then(|| Step::Pause(Duration::from_millis(50))), NOTHING);
}

#[test]
fn sse_3_a_body_without_frames() {
    let lines = |r: &Request| r.run().iter().map(|event| format!("{event}\n")).collect::<String>();
    assert!(judge_runs(move |r| reply(200, SSE, &lines(r))).contains(&"SSE-3"));
    assert_eq!(judge_runs(|r| reply(200, SSE, &format!(": hello\n\n{}", sse(&r.run())))), NOTHING);
}

#[test]
fn sse_6_failures_take_the_right_path() {
    assert_eq!(judge_runs(|r| reply(500, SSE, &sse(&r.failed_run("No.")))), ["SSE-6"]);
    let crash = |r: &Request| {
        let frame = sse(&[r.started()]);
        let chunk = format!("{:x}\r\n{frame}\r\n", frame.len());
        reply(200, &format!("{SSE}\r\nTransfer-Encoding: chunked"), &chunk)
    };
    assert_eq!(judge_runs(crash), ["TR-3", "SSE-6"]);
    assert_eq!(judge_runs(|r| stream(&r.failed_run("No."))), NOTHING);
}

#[test]
fn pb_3_protobuf_was_not_asked_for() {
    let protobuf = "Content-Type: application/vnd.ag-ui.event+proto";
    assert_eq!(judge_runs(move |_| reply(200, protobuf, "\0\0\0\0")), ["PB-3"]);
    let negotiated = move |r: &Request| r.head.contains("proto").then(|| reply(200, protobuf, ""));
    assert_eq!(judge(negotiated), NOTHING);
}

#[test]
fn in_1_the_ids_are_echoed() {
    let renamed = |request: &Request, member: &str| {
        let mut other = request.clone();
        other.input[member] = "its-own".into();
        other.run()
    };
    assert_eq!(judge_runs(move |r| stream(&renamed(r, "threadId"))), ["IN-1"]);
    assert_eq!(judge_runs(move |r| stream(&renamed(r, "runId"))), ["IN-1"]);
    let replay_first = move |r: &Request| {
        let earlier = renamed(r, "runId");
        stream(&[&earlier[..1], &earlier[4..], &r.run()].concat())
    };
    assert_eq!(judge_runs(replay_first), NOTHING);
}

#[test]
fn in_13_malformed_input_is_refused() {
    let on_malformed =
        |respond: fn() -> Vec<Step>| judge(move |r: &Request| r.is_malformed().then(respond));
    fn failure() -> String {
        sse(&[json!({"type": "RUN_ERROR", "message": "Bad input."})])
    }
    assert_eq!(on_malformed(|| reply(200, SSE, &failure())), ["IN-13"]);
    assert_eq!(on_malformed(|| reply(400, SSE, &failure())), ["IN-13"]);
    assert_eq!(on_malformed(|| refuse(200)), ["IN-13"]);
    assert_eq!(on_malformed(Vec::new), ["IN-13"]);
    assert_eq!(on_malformed(|| refuse(400)), NOTHING);
    assert_eq!(on_malformed(|| reply(400, SSE, "")), NOTHING);
}

#[test]
fn each_intolerance_is_told_from_the_others() {
    type Dislike = fn(&Value) -> bool;
    let dislikes: [(_, Dislike); 5] = [
        ("PROC-13", |input| input.to_string().contains("wireCheckUnknown")),
        ("VER-5", |input| input["protocolVersion"] != "1.0"),
        ("IN-9", |input| input.get("tools").is_none()),
        ("IN-4", |input| input.to_string().contains("document")),
        ("INT-7", |input| input.get("resume").is_some()),
    ];
    for (rule, dislikes) in dislikes {
        let mock = Mock::start(move |r: &Request| dislikes(&r.input).then(|| refuse(422)));
        assert_eq!(broken(mock.endpoint()), [rule]);
        assert_eq!(mock.requests().len(), 2 + 8, "the help promises at most eight runs");

        let fails = move |r: &Request| {
            stream(&if dislikes(&r.input) { r.failed_run("No.") } else { r.run() })
        };
        assert_eq!(judge_runs(fails), [rule]);
    }
}

#[test]
fn a_refusal_for_another_reason_blames_no_oddity() {
    for status in [404, 429] {
        let mock =
            Mock::start(move |r: &Request| (r.input["threadId"] != "t").then(|| refuse(status)));
        let endpoint =
            mock.endpoint().input(r#"{"threadId":"t","runId":"r","messages":[]}"#).unwrap();
        assert_eq!(broken(endpoint.clone()), NOTHING);
        assert!(check(endpoint).unwrap().caveats[0].contains("not checked"));
    }
}

#[test]
fn ver_1_the_version_is_no_echo() {
    let declaring = |version: fn(&Request) -> Value| {
        judge_runs(move |request| {
            let mut events = request.run();
            events[0]["protocolVersion"] = version(request);
            stream(&events)
        })
    };
    assert_eq!(declaring(|request| request.input["protocolVersion"].clone()), ["VER-1"]);
    assert_eq!(declaring(|_| "1.0".into()), NOTHING);
}

#[test]
fn buffer_1_needs_both_runs_to_arrive_late_and_at_once() {
    let buffered = |late: fn(&Request) -> bool| {
        let mock = Mock::start(move |r: &Request| {
            // The pause in a streamed run outlasts any delay in reading its first event.
            let (start, rest) = (sse(&r.run()[..1]), sse(&r.run()[1..]));
            let pause = Step::Pause(Duration::from_millis(1200));
            let mut steps = reply(200, SSE, "");
            steps.extend(match late(r) {
                true => vec![pause, Step::Send(start + &rest)],
                false => vec![Step::Send(start), pause, Step::Send(rest)],
            });
            (!r.is_malformed()).then_some(steps)
        });
        let report = check(mock.endpoint()).unwrap().report;
        assert!(report.valid());
        report.findings().iter().any(|finding| finding.rule == Rule::Buffer1)
    };
    thread::scope(|scope| {
        scope.spawn(|| assert!(buffered(|_| true)));
        scope.spawn(|| assert!(!buffered(|_| false)));
        scope.spawn(|| assert!(!buffered(|request| request.input["protocolVersion"] == "1.0")));
    });
}

#[test]
fn a_producer_that_was_not_reached_is_not_judged() {
    let error = |behaviour: fn() -> Vec<Step>, timeout| {
        let mock = Mock::start(move |_: &Request| Some(behaviour()));
        let error = check(mock.endpoint().timeout(timeout)).err().unwrap();
        error.to_string().replace(&mock.url, "URL")
    };
    let long = Endpoint::DEFAULT_TIMEOUT;
    let errors = [
        error(|| refuse(401), long),
        error(|| refuse(404), long),
        error(|| refuse(409), long),
        error(|| reply(502, "Content-Type: text/html", "<html><title>Bad Gateway</title>"), long),
        error(|| reply(302, "Location: /login?next=token", ""), long),
        error(Vec::new, long),
        error(|| vec![Step::Linger], Duration::from_millis(100)),
    ];
    insta::assert_snapshot!(errors.join("\n"), @r#"
    URL answered 401 Unauthorized: `{"error":"no"}`; send valid credentials in a header
    URL answered 404 Not Found: `{"error":"no"}`; give the path that takes a run input by POST
    URL answered 409 Conflict: `{"error":"no"}`; the input's runId may have been used before, or its thread may be busy
    URL answered 502 Bad Gateway: an HTML page titled `Bad Gateway`; try again when the server is ready
    URL answered 302 Found to `/login`; give the final URL: only a 307 or 308 on the same origin is followed
    cannot reach URL: connection closed before message completed; check the address and its scheme, and that the server is running
    URL did not answer within 100ms; if it is only slow, raise the timeout
    "#);
}

#[test]
fn a_run_that_outlasts_the_timeout_is_cut_off() {
    let mock = Mock::start(|r: &Request| {
        Some(stream(&[r.started()]).into_iter().chain([Step::Linger]).collect())
    });
    let verdict = check(mock.endpoint().timeout(Duration::from_secs(4))).unwrap();
    assert!(!verdict.report.valid());
    assert!(verdict.caveats[0].contains("raise the timeout"));
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn redirects_are_followed_on_the_same_origin_only() {
    let moved =
        |r: &Request| r.head.starts_with("POST /agui ").then(|| reply(307, "Location: /agui/", ""));
    assert_eq!(judge(moved), NOTHING);

    let elsewhere = Mock::start(|_: &Request| None);
    let location = format!("Location: {}", elsewhere.url);
    let mock = Mock::start(move |_: &Request| Some(reply(307, &location, "")));
    assert!(check(mock.endpoint().header("X-Key", "secret").unwrap()).is_err());
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn https_needs_a_trusted_certificate() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key.into());
    let mock = Mock::start_with(Some(config.unwrap().into()), |_: &Request| None);

    let error = check(mock.endpoint()).err().unwrap().to_string();
    assert!(error.contains("certificate"), "{error}");
    assert!(mock.requests().is_empty());
    assert_eq!(broken(mock.endpoint().trust(identity.cert.pem().as_bytes()).unwrap()), NOTHING);
}

#[test]
fn echoed_credentials_never_reach_a_report() {
    let long = format!("zq{}", "7Kx".repeat(100));
    let secrets = ["zqHeaderToken", "zqUser", "zq/Pass", "zqQuery", &long];
    let behaviours: [fn(&Request, &str) -> Vec<Step>; 7] = [
        |_, echo| reply(401, "A: b", echo),
        |_, echo| reply(500, "A: b", echo),
        |_, echo| reply(200, SSE, echo),
        |_, echo| reply(302, &format!("Location: /{}", echo.replace("\r\n", " ")), ""),
        |r, echo| {
            stream(&[r.started(), json!({"type": "TEXT_MESSAGE_END", "messageId": echo, echo: 1})])
        },
        |r, echo| {
            stream(&[
                r.started(),
                json!({"type": echo}),
                json!({"type": "RUN_ERROR", "message": [echo]}),
            ])
        },
        |r, echo| stream(&if r.input["resume"].is_array() { r.failed_run(echo) } else { r.run() }),
    ];
    for behaviour in behaviours {
        for echo in secrets.map(|secret| Some(secret.to_owned())).into_iter().chain([None]) {
            let mock = Mock::start(move |r: &Request| {
                Some(behaviour(r, echo.as_ref().unwrap_or(&r.head)))
            });
            let url = mock.url.replace("://", "://zqUser:zq%2FPass@") + "?key=zqQuery#zqFragment";
            let endpoint =
                Endpoint::new(&url).unwrap().header("X-Key", "Token zqHeaderToken").unwrap();
            let endpoint = endpoint.header("X-Long", &long).unwrap();

            let mut shown = Vec::new();
            match check(endpoint.clone()) {
                Err(error) => write!(shown, "{error} {error:?}").unwrap(),
                Ok(verdict) => {
                    assert!(!verdict.report.findings().is_empty());
                    for format in [Format::Text, Format::Json, Format::Junit, Format::Sarif] {
                        report::write(&verdict.report, &endpoint.to_string(), format, &mut shown)
                            .unwrap();
                    }
                    write!(shown, "{:?}", verdict.caveats).unwrap();
                }
            }
            let shown = String::from_utf8(shown).unwrap();
            // `enFV` begins the user and password in base64.
            assert!(!["zq", "7Kx", "enFV"].iter().any(|piece| shown.contains(piece)), "{shown}");
        }
    }
}

#[test]
fn a_servers_own_secrets_never_reach_a_report() {
    let behaviours: [fn(&Request, &str) -> Vec<Step>; 8] = [
        |_, leak| reply(401, "A: b", leak),
        |_, leak| reply(500, "A: b", &json!({"detail": format!("failed:\n{leak}")}).to_string()),
        |_, leak| reply(500, "A: b", &format!("{} {leak}", "x".repeat(145))),
        |_, leak| reply(200, SSE, leak),
        |_, leak| reply(200, &format!("Content-Type: {}", leak.replace('\n', " ")), ""),
        |_, leak| reply(302, &format!("Location: /{}", leak.replace('\n', " ")), ""),
        |r, leak| stream(&if r.input["resume"].is_array() { r.failed_run(leak) } else { r.run() }),
        |r, leak| {
            if r.input["resume"].is_array() { reply(503, "A: b", leak) } else { correct(r) }
        },
    ];
    for behaviour in behaviours {
        for leak in sample_leaks() {
            let mock = Mock::start(move |r: &Request| Some(behaviour(r, &leak)));
            let endpoint = Endpoint::new(&format!("{}/{}", mock.url, sample_leaks()[0])).unwrap();
            assert_redacted(&match check(endpoint.clone()) {
                Err(error) => format!("{error} {error:?} {endpoint:?}"),
                Ok(Verdict { report, caveats, .. }) => {
                    assert!(!report.findings().is_empty() || !caveats.is_empty());
                    write_all_formats(&report, &endpoint.to_string()) + &caveats.concat()
                }
            });
        }
    }
}

#[test]
fn a_last_frame_with_no_blank_line_is_an_error() {
    for ending in ["", "\n"] {
        let respond =
            move |r: &Request| reply(200, SSE, &(sse(&r.run()).trim_end().to_owned() + ending));
        assert_eq!(judge_runs(respond), ["SSE-3"]);
    }
}
